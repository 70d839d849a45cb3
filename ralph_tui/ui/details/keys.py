"""The detail pane's own keys. It binds them; help, footer and palette list them."""

from ralph_tui.ui.key import Key


def _key(keys: str, shown: str, action: str, help: str, word: str = "") -> Key:
    return Key(keys, shown, action, help, "Details", lambda view: word, scope="detail")


DETAIL_KEYS = (
    _key("l,right", "h/l", "tab(1)", "An iteration's review, prompt, transcript, checks"),
    _key("h,left", "", "tab(-1)", "The tab before"),
    _key("slash", "/", "search", "Search the page", "search"),
    _key("right_square_bracket", "]", "jump(1)", "Next match; with no search, next file"),
    _key("left_square_bracket", "[", "jump(-1)", "Previous match or file"),
    _key("y", "y", "copy", "Copy the diff, the commit's hash or the page"),
    _key("W", "W", "wrap", "Wrap long lines, or not"),
    _key("K", "K", "kill", "Now: end the process under the cursor, and its children"),
    _key("j,down", "", "move(1)", "Down"),
    _key("k,up", "", "move(-1)", "Up"),
    _key("pagedown,ctrl+d", "", "page(1)", "A page down"),
    _key("pageup,ctrl+u", "", "page(-1)", "A page up"),
    _key("g,home", "", "first", "To the top"),
    _key("G,end", "", "last", "To the end"),
)
