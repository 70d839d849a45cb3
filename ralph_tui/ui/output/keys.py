"""The output pane's own keys. It binds them; help, footer and palette list them."""

from ralph_tui.ui.key import Key


def _key(keys: str, shown: str, action: str, help: str, word: str = "") -> Key:
    return Key(keys, shown, action, help, "Output", lambda view: word, scope="output")


OUTPUT_KEYS = (
    _key("enter", "enter", "toggle_call", "Open or close the tool call (j/k select one)", "open"),
    _key("o", "o", "toggle_all", "Open or close all tool calls"),
    _key("slash", "/", "search", "Search this iteration or the whole run", "search"),
    _key("right_square_bracket", "]", "find(1)", "Next match"),
    _key("left_square_bracket", "[", "find(-1)", "Previous match"),
    _key("T", "T", "toggle_thinking", "Hide or show thinking"),
    _key("r", "r", "toggle_raw", "Raw view: what the agent itself printed"),
    _key("W", "W", "toggle_wrap", "Wrap long lines, or not"),
    _key("l,right", "h/l", "pan(1)", "Scroll sideways, when lines are not wrapped"),
    _key("h,left", "", "pan(-1)", "Scroll left"),
    _key("y", "y", "copy", "Copy the selected text or entry"),
)
