import json
from pathlib import Path


def golden(name):
    return json.loads(Path(__file__).with_name("values.json").read_text())[name]
