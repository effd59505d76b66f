import pytest

from harness import MIB, noise

# It records its calls, so that no test prunes a real engine.
DOCKER = """#!/bin/sh
echo "$*" >>"$HOME/docker-calls"
printf 'Images=2GB\\nLocal Volumes=0B\\n'
"""


@pytest.fixture
def caches(host):
    """Gives the host an npm and a pnpm cache, and returns their parent."""
    for name in ("caches", "caches/npm", "caches/pnpm", "caches/pnpm/.store", "bin"):
        (host.home / name).mkdir()
        host.give(host.home / name)
    (host.home / "caches/npm/blob").write_bytes(noise(MIB))
    host.write("caches/pnpm/.store/index", "text")
    host.write("bin/docker", DOCKER)
    (host.home / "bin/docker").chmod(0o755)
    host.write(".bash_profile", 'export CRABBOX_CACHE_ROOT="$HOME/caches" PATH="$HOME/bin:$PATH"\n')
    return host.home / "caches"


def test_stats(caches, ssh_box, crabbox):
    rows = {row["kind"]: row for row in crabbox("cache", "stats", "--json").json()}
    assert list(rows) == ["pnpm", "npm", "docker"]
    assert MIB <= rows["npm"]["bytes"] < 2 * MIB and rows["npm"]["path"] == str(caches / "npm")
    assert rows["docker"] == {"kind": "docker", "note": "Images=2GB,Local Volumes=0B"}
    off = {"CRABBOX_CACHE_PNPM": "0", "CRABBOX_CACHE_DOCKER": "0"}
    listing = crabbox("cache", "list", ssh_box.slug, env=off).stdout
    assert listing.split() == ["npm", "1.0", "MiB", str(caches / "npm")]
    assert crabbox("history", "--json").json() == []


def test_purge(caches, ssh_box, crabbox):
    purge = ("cache", "purge", "--id", ssh_box.id)
    assert crabbox("cache", "stats", "--json").json()[-1]["note"].startswith("Images=2GB,")
    assert crabbox(*purge, code=2).says("--force")
    crabbox("cache", "purge", "--force", code=2)
    crabbox(*purge, "--force", "--kind", "npm", env={"CRABBOX_CACHE_NPM": "0"}, code=2)
    result = crabbox(*purge, "--force", "--kind", "pnpm")
    assert result.stdout == f"purged cache kind=pnpm lease={ssh_box.id}\n"
    assert not list((caches / "pnpm").iterdir()) and (caches / "npm/blob").exists()
    assert "prune" not in (caches.parent / "docker-calls").read_text()
    crabbox(*purge, "--force")
    assert not list((caches / "npm").iterdir())
    assert "system prune -af" in (caches.parent / "docker-calls").read_text()


def test_purge_is_refused_on_local(local_box, crabbox):
    assert crabbox("cache", "purge", local_box.id, "--kind", "git", "--force", code=2).says("local")


def test_warm_does_not_sync(local_box, crabbox, repo):
    local_box.sync()
    repo.write("README", "newer")
    assert crabbox("cache", "warm", "--", "cat README; exit 3", code=3).stdout == "hello\n"
    assert crabbox.lease_ids() == [local_box.id]


def test_volumes(crabbox, repo):
    assert crabbox("cache", "volumes").stdout == "no cache volumes configured\n"
    assert crabbox("cache", "volumes", "--json").json() == []
    repo.write(".crabbox.yaml",
               "cache: {volumes: [{name: a, key: k, path: /p}, {key: b, path: /q}]}")
    assert crabbox("cache", "volumes").stdout == "a k /p\nb b /q\n"
    assert crabbox("cache", "volumes", "--json").json()[0]["path"] == "/p"


def test_reclaim_takes_the_box_from_another_checkout(ssh_box, caches, crabbox, make_repo):
    other = make_repo("other")
    crabbox("cache", "stats", ssh_box.id, "--reclaim", cwd=other)
    crabbox("status", cwd=other)
    workspace = ssh_box.sync(cwd=other)
    third = make_repo("clone/other")
    result = crabbox("cache", "warm", "--id", ssh_box.id, "--reclaim", "pwd", cwd=third)
    assert result.stdout == f"{workspace}\n"
