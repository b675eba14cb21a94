"""The part of each task that both backends share: options, argument checks and feature specs.

Each backend subclasses these classes and adds the arithmetic. No code here reads a record.
"""
