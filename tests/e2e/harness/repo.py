import errno
import hashlib
import os
import shutil
import stat
import subprocess


def describe(path):
    """What promise 1 covers of a path: its kind, and its bytes or target. None if it is absent."""
    try:
        mode = os.lstat(path).st_mode
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    if stat.S_ISLNK(mode):
        return ("link", os.readlink(path))
    if not stat.S_ISREG(mode):
        return ("directory" if stat.S_ISDIR(mode) else "special", None)
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha1").hexdigest()
    return ("executable" if mode & stat.S_IXUSR else "file", digest)


def snapshot(root):
    """Describes every file and link below `root`, but for git's own."""
    found = {}
    for directory, directories, files in os.walk(root):
        directories[:] = [name for name in directories if name != ".git"]
        for name in directories + files:
            path = os.path.join(directory, name)
            if name != ".git" and (entry := describe(path)) and entry[0] != "directory":
                found[os.path.relpath(path, root)] = entry
    return found


class Repo:
    """A git checkout. `repo / "name"` is a path in it."""

    def __init__(self, sandbox, path):
        self.sandbox = sandbox
        self.path = path

    @classmethod
    def create(cls, sandbox, name, files=None):
        """A new repository at `name` in the sandbox; `files`, if any, are its first commit."""
        repo = cls(sandbox, sandbox.directory(name))
        repo.git("init", "-q", "--template=")
        if files:
            repo.commit(files)
        return repo

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    def git(self, *args, check=True):
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=self.sandbox.env, stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert done.returncode == 0 or not check, done.stderr
        return os.fsdecode(done.stdout)

    def write(self, name, content="", mode=None):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))
        if mode is not None:
            path.chmod(mode)
        return path

    def write_all(self, files):
        for name, content in files.items():
            self.write(name, content)

    def read(self, name):
        return os.fsdecode((self / name).read_bytes())

    def remove(self, name):
        path = self / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()

    def commit(self, files=None, message="change"):
        """Writes `files`, and commits all that git does not ignore."""
        self.write_all(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def worktree(self, name):
        """A linked worktree on a new branch."""
        path = self.sandbox.root / name
        self.git("worktree", "add", "-q", "-b", path.name, path)
        return Repo(self.sandbox, path)

    def manifest(self):
        """Describes what git says should be on the box, before Crabbox's own excludes."""
        found = {}
        names = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for name in filter(None, names.split("\0")):
            path = self / name
            # The index may name a path whose directory has since become a link.
            entry = os.path.realpath(path.parent) == str(path.parent) and describe(path)
            if entry and entry[0] != "directory":
                found[name] = entry
            elif entry and (path / ".git").exists():
                for inner, inner_entry in Repo(self.sandbox, path).manifest().items():
                    found[os.path.join(name, inner)] = inner_entry
        return found
