"""Completion in a real PowerShell."""
import json
import os
import subprocess

from support.paths import PERFCTL, ROOT

POWERSHELL = ROOT / "build/powershell"
SCRIPT = """
    & $env:PERFCTL completion powershell | Out-String | Invoke-Expression
    $offers = [ordered]@{}
    foreach ($typed in $env:TYPED | ConvertFrom-Json) {
        $found = (TabExpansion2 $typed $typed.Length).CompletionMatches
        $offers[$typed] = @($found | ForEach-Object CompletionText)
    }
    ConvertTo-Json $offers
"""
# What is typed before Tab, and what is then offered.
OFFERS = {
    "perfctl visu": ["visualize"],
    "perfctl.exe -s record visu": ["visualize"],
    "perfctl --json diff --fail": ["--fail-above"],
    "perfctl report my": ["'./my run.perfd'"],
    "perfctl report --symbols sy": ["./symbols"],
    "perfctl export --format fol": ["folded", "folded-time"],
    "perfctl record -F 99 --start ": ["cold", "warm", "hot"],
    "perfctl record --sources stacks,loo": ["looper"],
    "perfctl completion p": ["powershell"],
    "perfctl schedule --js": ["--json"],
}


def test_tab_offers_commands_flags_words_and_files(tmp_path):
    (tmp_path / "my run.perfd").touch()
    (tmp_path / "symbols").mkdir()
    variables = {"PERFCTL": str(PERFCTL), "TYPED": json.dumps(list(OFFERS)), "HOME": str(tmp_path),
                 "DOTNET_ROOT": str(POWERSHELL / "lib/dotnet"), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
                 "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    done = subprocess.run(["unshare", "--net", POWERSHELL / "bin/pwsh", "-NoProfile", "-Command", SCRIPT],
                          cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert done.stderr == "" and json.loads(done.stdout) == OFFERS
