#!/usr/bin/env python3
"""Edits AOSP's platform policy so that debug builds accept perfd's exemptions.

The platform policy is also compiled alone, so it cannot name a system_ext type. This declares an attribute
there, and takes it out of the neverallow rules that stop a profiler. It grants nothing, and the rules of user
builds stay as they are. Running it again changes nothing.
"""
import argparse
import re
import sys
from pathlib import Path
from typing import NamedTuple

ATTRIBUTE = "perfd_privileged_domain"
DECLARATION = f"attribute {ATTRIBUTE};"
EXEMPTION = f"userdebug_or_eng(`-{ATTRIBUTE}')"
# In a complement, ~{ ... }, the members are the exempt.
COMPLEMENT_EXEMPTION = f"userdebug_or_eng(`{ATTRIBUTE}')"


class Rule(NamedTuple):
    """A neverallow rule, known by what it forbids, since its list of domains differs between releases."""
    file: str
    subject: str
    forbids: str
    required: bool = True


RULES = (
    Rule("domain.te", "sys_ptrace", r"self:\w+ sys_ptrace"),
    Rule("domain.te", "dac_read_search", r"self:\w+ dac_read_search"),
    Rule("domain.te", "perfmon", r"self:\w+ perfmon", required=False),  # Android 12 and 13 lack it.
    Rule("domain.te", "proc_kallsyms", r"proc_kallsyms:file \{ open read \}"),
    Rule("domain.te", "vendor_file", r"vendor_file:file \{.* open \}"),
    Rule("domain.te", "vendor_file_type", r"\{ vendor_file_type .*\}:file \*"),
    Rule("coredomain.te", "vendor_app_file folders", r"vendor_app_file:dir .*"),
    Rule("coredomain.te", "vendor_app_file", r"vendor_app_file:file .*"),
    Rule("coredomain.te", "vendor_overlay_file folders", r"vendor_overlay_file:dir .*"),
    Rule("coredomain.te", "vendor_overlay_file", r"vendor_overlay_file:file .*"),
    # The policy grants neither of these. With them the edit covers all that AOSP's own profilers are spared.
    Rule("coredomain.te", "debugfs_tracing", r"debugfs_tracing:file .*"),
    Rule("property.te", "lower_kptr_restrict_prop", r"\{ lower_kptr_restrict_prop \}:property_service set"),
)
NEVERALLOW = re.compile(r"\bneverallow\s+(?P<complement>~?)\{(?P<domains>[^{};]*)\}(?P<forbids>[^;]*);")


class PolicyError(Exception):
    pass


def blank_comments(text: str) -> str:
    """Comments may hold braces and semicolons. Offsets stay the same."""
    return re.sub(r"#.*", lambda comment: " " * len(comment[0]), text)


def exempt(text: str, rule: Rule, path: Path) -> str:
    found = [statement for statement in NEVERALLOW.finditer(blank_comments(text))
             if re.fullmatch(rule.forbids, " ".join(statement["forbids"].split()))]
    if not found and not rule.required:
        return text
    if len(found) != 1:
        raise PolicyError(f"{path} has {len(found)} neverallow rules for {rule.subject}, not one; "
                          "edit this release by hand, as docs/android.md describes")
    statement = found[0]
    if ATTRIBUTE in statement["domains"]:
        return text
    exemption = COMPLEMENT_EXEMPTION if statement["complement"] else EXEMPTION
    # The last member's line may end in a comment, so the new member gets a line of its own.
    domains = text[statement.start("domains"):statement.end("domains")].rstrip()
    indent = re.match(r"[ \t]*", domains.splitlines()[-1])[0]
    end = statement.start("domains") + len(domains)
    return f"{text[:end]}\n{indent}{exemption}{text[end:]}"


def edited_files(policy: Path) -> dict[Path, str]:
    """The new text of each file that has to change."""
    private = policy / "private"
    names = {"attributes", *(rule.file for rule in RULES)}
    before = {name: (private / name).read_text(encoding="utf-8") for name in sorted(names)}
    after = dict(before)
    if DECLARATION not in blank_comments(after["attributes"]):
        after["attributes"] += f"\n# The perfd profiler, on debug builds.\n{DECLARATION}\n"
    for rule in RULES:
        after[rule.file] = exempt(after[rule.file], rule, private / rule.file)
    return {private / name: text for name, text in after.items() if text != before[name]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", metavar="POLICY", type=Path, nargs="+",
                        help="system/sepolicy; where private policy is frozen, also its prebuilts/api/LEVEL")
    arguments = parser.parse_args()
    try:
        # Nothing is written until every rule has been found.
        edits = {path: text for policy in arguments.policies for path, text in edited_files(policy).items()}
        for path, text in edits.items():
            path.write_text(text, encoding="utf-8")
            print(f"edited {path}")
    except (OSError, PolicyError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
