"""Resolving the engine's conditionals gives the same program as the C preprocessor alone."""

import itertools
import subprocess

from harklet_codegen.amalgamation import _resolve_conditions

CONFIG = {"KWS_ON": 1, "KWS_OFF": 0}
CONDITIONS = ("KWS_ON", "!KWS_ON", "KWS_OFF", "!KWS_OFF", "OTHER_ON", "OTHER_OFF")


def test_every_chain_of_three_conditions_selects_the_same_lines_as_gcc(tool):
    text = "".join(
        f"#if {first}\na{index}\n#elif {second}\n#if {third}\nb{index}\n#else\nc{index}\n#endif\n"
        f"#elif {third}\nd{index}\n#else\ne{index}\n#endif\n"
        for index, (first, second, third) in enumerate(itertools.product(CONDITIONS, repeat=3))
    )

    def preprocess(source):
        command = [tool("gcc"), "-E", "-P", "-DKWS_ON=1", "-DOTHER_ON=1", "-"]
        return subprocess.check_output(command, input=source, text=True).split()

    resolved = "\n".join(_resolve_conditions(text, CONFIG))
    assert "KWS_" not in resolved and "OTHER_ON" in resolved
    assert preprocess(resolved) == preprocess(text)
