import pytest

from ralph_tui.plans.mark import marked
from ralph_tui.plans.read import read_plan

COMMENTED = """\
// The shop's {plan}, "as agreed
{
  /* Retired:
     {"title": "Fax", "passes": false} */
  "userStories": [
    {"id": 1.10, "title": "Link to https://shop.test/*,]", "passes": true,},
    { // "skipped": false
      "title": "Till", "dependsOn": [1.10,],
      "passes": false, // for now
    },
  ],
} // end"""


def plan_of(tmp_path, text, name="prd.json"):
    (tmp_path / name).write_bytes(text.encode())
    return read_plan(tmp_path / name)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_comments_and_trailing_commas_are_read(tmp_path, line_end):
    link, till = plan_of(tmp_path, COMMENTED.replace("\n", line_end)).tasks

    assert (link.id, link.title, link.done) == ("1.10", "Link to https://shop.test/*,]", True)
    assert (till.title, till.done, till.depends_on, till.line) == ("Till", False, ("1.10",), 7)


@pytest.mark.parametrize(
    ("name", "text", "warns"),
    [
        ("prd.json", COMMENTED, True),
        ("prd.jsonc", COMMENTED, False),
        ("prd.json", '[{"title": "a // b,]", "passes": false}]', False),
    ],
    ids=["json", "jsonc", "strict"],
)
def test_it_warns_of_what_other_tools_would_reject(tmp_path, name, text, warns):
    plan = plan_of(tmp_path, text, name)

    assert plan.tasks and bool(plan.warning) is warns


def test_skipping_keeps_comments_and_commas(tmp_path):
    plan = plan_of(tmp_path, COMMENTED)
    skipped = marked(plan, plan.tasks[1], skipped=True)[1].decode()
    assert skipped == COMMENTED.replace("{ //", '{ "skipped": true, //')

    plan = plan_of(tmp_path, skipped)
    assert marked(plan, plan.tasks[1], skipped=False)[1].decode() == COMMENTED
