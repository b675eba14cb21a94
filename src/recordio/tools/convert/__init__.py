"""Folders of images, and COCO annotations, to sharded records."""
