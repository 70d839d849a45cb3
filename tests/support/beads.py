"""A script that answers as the source of `bd` says."""

import json


def pose_as_bd(repo, tmp_path):
    """Returns the file that has the issues."""
    repo.commit({".beads/config.yaml": ""})
    issues, program = tmp_path / "beads.json", tmp_path / "bin/bd"
    program.write_text(f"""#!/bin/sh
        case "$*" in
          "list --json --all --limit 0") cat {issues} ;;
          close*) sed -i.old "/\\"id\\": \\"$2\\"/s/open/closed/" {issues} ;;
          *) exit 2 ;;
        esac""")
    program.chmod(0o755)
    return issues


def bead(id, *links, **fields):
    links = [{"issue_id": id, "depends_on_id": other, "type": kind} for kind, other in links]
    usual = {"id": id, "title": f"Build {id}", "status": "open", "priority": 2}
    return json.dumps({**usual, "dependencies": links, **fields})


def listing(*beads):
    return "[\n" + ",\n".join(beads) + "\n]"
