import json
import subprocess
import sys

from recordio.errors import shell_word


def test_the_shell_passes_a_quoted_word_on_unchanged():
    words = ["data/train", "", "a b", "it's", "R&D", "a^b|c>d", "*", "train@8", "$HOME", "é", "a=b,c;d"]
    words += ["C:\\data", "C:\\my data\\", 'a"&echo b', '\\"', "100%"]
    program = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
    output = subprocess.check_output(" ".join(map(shell_word, program + words)), shell=True)
    assert json.loads(output) == words
