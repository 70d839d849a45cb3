import json
import time

from ralph_tui.agents.codex_sessions import CodexSessions


def request(thread, input_tokens, timestamp="2999-01-01T00:00:00.000Z"):
    payload = {"thread_id": thread, "model": "gpt-5", "usage": {"input_tokens": input_tokens}}
    return {"timestamp": timestamp, "type": "token_usage_record", "payload": payload}


def write_log(folder, thread, session, *records):
    path = folder / time.strftime("%Y/%m/%d") / f"rollout-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [{"type": "session_meta", "payload": {"session_id": session}}, *records]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_each_request_of_the_session_and_its_subagents_counts_once(tmp_path):
    sessions = CodexSessions(tmp_path, since=time.time())
    before_a_resume = request("main", 1, timestamp="2001-01-01T00:00:00.000Z")
    write_log(tmp_path, "main", "main", before_a_resume, request("main", 10))
    write_log(tmp_path, "other", "other", request("other", 1000))
    assert sessions.read("main").usage.tokens == 10

    write_log(tmp_path, "child", "main", request("main", 10), request("child", 100))

    assert sessions.read("main").usage.tokens == 110


def test_a_session_with_no_log_is_unknown(tmp_path):
    assert CodexSessions(tmp_path / "missing", since=time.time()).read("main") is None


def test_the_fullest_of_a_subscriptions_limits_is_read(tmp_path):
    def counted(**limits):
        return {"type": "event_msg", "payload": {"type": "token_count", "rate_limits": limits}}

    both = counted(
        primary={"used_percent": 9.0, "window_minutes": 300},
        secondary={"used_percent": 64.0, "window_minutes": 10080},
    )
    write_log(tmp_path, "main", "main", request("main", 10), both, counted(primary=None))
    use = CodexSessions(tmp_path, since=time.time()).read("main").limit_use
    assert (use.limit, use.used) == ("weekly limit", 0.64)
