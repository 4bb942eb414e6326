"""Java programs for the real ART that `make art` builds."""
import subprocess
from pathlib import Path

from support.paths import ROOT, WORKLOADS

JAVA = ROOT / "build/art/java"
PROGRAMS = WORKLOADS / "java"


def java(source: Path, *arguments, options=()) -> list:
    """The command that runs a program. It is compiled first, so that no recording has the compiler in it."""
    subprocess.run([JAVA, "--compile-only", source], check=True)
    return [JAVA, *options, source, *map(str, arguments)]


def write_churn(path: Path, pairs: int) -> Path:
    """A program whose hot methods keep changing. outerN calls only innerN, so a wrong name shows.

    They differ in size, so that a freed method's place is not simply taken by its like."""
    methods = "".join(f"""
    static int outer{n}(int x) {{
        {f"x = x * {n + 3} + state; state ^= x; " * (6 + n % 7)}
        return inner{n}(x) + 1;
    }}
    static int inner{n}(int x) {{
        for (int i = 0; i < 20; i++) {{ {f"x = x * {2 * n + 5} + (x >>> 3) + i; " * (6 + n % 5)} }}
        return x;
    }}""" for n in range(pairs))
    cases = "".join(f"case {n}: return outer{n}(x);" for n in range(pairs))
    path.write_text(f"""public class Churn {{
    static int state;
    {methods}
    static int call(int which, int x) {{ switch (which) {{ {cases} default: return 0; }} }}
    public static void main(String[] arguments) {{
        java.util.Random random = new java.util.Random(1);
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
            for (int which = random.nextInt({pairs}), turns = 30000; turns > 0; turns--)
                state += call(which, turns);
    }}
}}""")
    return path
