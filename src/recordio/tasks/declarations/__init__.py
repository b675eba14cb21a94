"""What both backends know about each task: its options, their checks and its feature specs.

A backend subclasses these and adds the arithmetic. Nothing here touches a record.
"""
