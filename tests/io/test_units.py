import subprocess
import sys

FIRST_USE = """
from concurrent.futures import ThreadPoolExecutor
from napari_scribbleseg.io.units import known_unit

with ThreadPoolExecutor(8) as pool:
    print(set(pool.map(known_unit, ["um"] * 64, ["meter"] * 64)))
"""


def test_threads_that_are_the_first_to_ask_all_know_a_unit():
    assert subprocess.check_output([sys.executable, "-c", FIRST_USE], text=True).strip() == "{'micrometer'}"
