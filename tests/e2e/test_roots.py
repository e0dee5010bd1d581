"""A stack that spans two repositories."""

import shutil
import subprocess

import pytest

from harness import Repo


@pytest.fixture
def stack(make, tmp_path):
    kernels = Repo(
        tmp_path / "other",
        {
            "src/k.c": "int cost(void) { return 100; }\n",
            "frozen.h": "y\n",
            ".gitignore": "*.o\nextra\n",
            "extra": "5\n",
        },
    )
    repo = make(
        {
            "arbor.toml": f"""
                [target]
                roots = {{ kernels = "{kernels.path}" }}
                edit = ["main.c", "{kernels.path}/src/**"]
                build = '''(cd "{kernels.path}" && git describe --always && cc -c src/k.c) &&
                    cc main.c "$ARBOR_ROOT_KERNELS/k.o"'''
                bench = './a.out $(cat "$ARBOR_ROOT_KERNELS/extra")'
                check = "true"
                [objective]
                metric = "cost"
                goal = "min"
                """,
            "main.c": main_c(95),
        }
    )
    return repo, kernels


def main_c(own):
    return f"""
        #include <stdio.h>
        #include <stdlib.h>
        int cost(void);
        int main(int n, char** words) {{ printf("cost: %d\\n", cost() + {own} + atoi(words[1])); }}
        """


def test_each_root_gets_its_own_changes_on_its_own_branch(stack):
    repo, kernels = stack
    first = repo.arbor("try", "--patch", kernels.patch({"src/k.c": "int cost(void) { return 0; }\n"}))
    assert (first.status, first["gain"]) == (0, 1), first.answer
    repo.git("gc", "--quiet", "--prune=now")  # which drops the other root's objects
    shutil.copytree(repo.path, repo.folder / "copy", ignore=shutil.ignore_patterns(".arbor"))
    (repo.folder / "copy" / "main.c").write_text(repo.expand(main_c(45)))
    assert repo.arbor("try", "--from", str(repo.folder / "copy"))["gain"] == 1

    assert repo.git("diff", "--name-only", "main", "arbor/best") == "main.c\n"
    assert kernels.git("diff", "--name-only", "main", "arbor/best") == "src/k.c\n"
    assert kernels.git("rev-list", "--count", "main..arbor/best") == "1\n"
    assert kernels.git("status", "--porcelain", "--ignored") == "!! extra\n"
    kernels.git("fsck", "--full")
    assert "git -C" in repo.plain("status").stdout

    folder = repo.folder / "export"
    assert repo.arbor("export", str(folder)).status == 0
    subprocess.run(["git", "apply", folder / "changes-kernels.patch"], cwd=kernels.path, check=True)
    assert "return 0" in (folder / "@kernels/src/k.c").read_text()
    assert "k.c" not in (folder / "changes.patch").read_text()


def test_the_variables_of_a_git_hook_do_not_lead_a_root_astray(stack):
    repo, kernels = stack
    repo.environment |= {"GIT_DIR": str(repo.path / ".git"), "GIT_INDEX_FILE": str(repo.path / ".git/index")}
    result = repo.arbor("try", "--patch", kernels.patch({"src/k.c": "int cost(void) { return 0; }\n"}))
    assert result.status == 0, result.answer
    assert kernels.git("diff", "--name-only", "main", "arbor/best") == "src/k.c\n"


@pytest.mark.usefixtures("sandbox")
def test_a_root_has_frozen_files_too(stack):
    repo, kernels = stack
    result = repo.arbor("try", "--patch", kernels.patch({"frozen.h": "x\n"}))
    assert result["reason_code"] == "frozen_file" and "@kernels/frozen.h" in result["reason"]
    assert repo.arbor("clean").status == 0
    assert kernels.git("branch") == "* main\n"


def test_a_root_that_is_no_repository_is_refused(stack):
    repo, kernels = stack
    shutil.rmtree(kernels.path / ".git")
    result = repo.arbor("run")
    assert result.status == 2 and "is not the top of a git repository" in result["error"]
