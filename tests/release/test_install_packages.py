"""scripts/install-packages, with the real apt on a throwaway machine whose only mirror is a folder."""
from support.machine import Machine
from support.paths import ROOT

MIRROR = """
    mkdir /tmp/mirror; cd /tmp/mirror
    for name in mine rival harmless; do
        mkdir -p $name/DEBIAN
        printf '%s\\n' "Package: $name" 'Version: 1' 'Architecture: all' >control
        [ $name != rival ] || echo 'Conflicts: mine' >>control
        cp control $name/DEBIAN
        dpkg-deb --build $name
        sum=$(sha256sum <$name.deb)
        printf '%s\\n' "Filename: ./$name.deb" "Size: $(wc -c <$name.deb)" "SHA256: ${sum%% *}" '' >>control
        cat control >>Packages
    done
    rm -rf /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*
    echo 'deb [trusted=yes] file:/tmp/mirror ./' >/etc/apt/sources.list
    dpkg --install mine.deb
"""


def test_the_set_up_stops_rather_than_remove_a_package():
    with Machine() as machine:
        for script in "as-root", "install-packages":
            machine.put(f"/tmp/scripts/{script}", (ROOT / "scripts" / script).read_bytes(), 0o755)
        machine.shell(MIRROR)

        def installed():
            states = machine.shell("dpkg-query -W -f '${db:Status-Status}:${Package} '").split()
            return [name for name in ("mine", "rival", "harmless") if f"installed:{name}" in states]

        done = machine.run("/tmp/scripts/install-packages", "harmless", "rival", check=False)
        assert done.returncode == 1 and "apt would remove mine" in done.stderr and installed() == ["mine"]
        machine.run("/tmp/scripts/install-packages", "harmless")
        assert installed() == ["mine", "harmless"]
