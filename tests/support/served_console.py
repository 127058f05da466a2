import re

import httpx


def assert_serves_console(url):
    """A deep address gives the page, under its policy, and each file that it names."""
    with httpx.Client(trust_env=False) as client:
        page = client.get(f"{url}/streams/any/objects").raise_for_status()
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'; script-src 'self'; style-src 'self';" in policy and "unsafe" not in policy
        base, *files = re.findall(r'(?:src|href)="([^"]+)"', page.text)
        assert {file.rpartition(".")[2] for file in files} >= {"js", "css"}
        for file in files:
            answer = client.get(address := page.url.join(base).join(file)).raise_for_status()
            assert str(address).startswith(f"{url}/assets/") and "immutable" in answer.headers["Cache-Control"]
