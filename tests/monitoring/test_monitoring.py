import json

from prometheus_client.parser import text_string_to_metric_families

from tests.clients import request, run


def test_metrics_count_calls_and_hold_no_names(listen):
    site = listen()
    client = site.connect("http", run("token", "create", "walrus", "--ns", "walrus").stdout.strip())
    client.ask("initialize", {"clientInfo": {"name": "walrus"}})
    for number in range(2):
        client.call("capture", content=f"walrus {number}")
    client.refusal("capture", content="walrus", ns="other")
    client.ask("tools/call", {"name": "walrus"})
    assert site.web("").get("/metrics").status_code == 401

    text = site.web().get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["trinitas_tool_calls_total", "ok", "capture"] == 2
    assert samples["trinitas_tool_calls_total", "refused", "capture"] == 1
    assert samples["trinitas_tool_seconds_bucket", "+Inf", "capture"] == 3
    assert samples["trinitas_http_responses_total", "401"] == samples["trinitas_database_up",] == 1
    assert "walrus" not in text
    assert site.web().post("/metrics", json=request("ping")).json()["result"] == {}


def test_every_line_of_a_json_log_is_json(start):
    settings = {"TRINITAS_LOG_FORMAT": "json", "TRINITAS_LOG_LEVEL": "info"}
    server = start("--mcp", "--http", "0", env=settings)
    server.call("capture", content="walrus")
    server.close()
    lines = [json.loads(line) for line in server.log().splitlines()]
    assert [(line["tool"], line["outcome"]) for line in lines if "tool" in line] == [("capture", "ok")]
    assert any("urls" in line for line in lines)
    assert "walrus" not in server.log()

    failed = run("serve", "--http", "0", "--tls-key", "key.pem", env=settings)
    assert failed.returncode == 1
    assert json.loads(failed.stderr)["level"] == "error"
