"""Which scripted answer a call gets. tests/isolation has the ways by which a bot's call comes here."""

import aiohttp
import anyio
import pytest

from harness.core.http import HttpAnswer, HttpScript
from harness.sandbox.outside_apis import serve_outside_apis

pytestmark = pytest.mark.anyio


@pytest.fixture
async def api(tmp_path):
    calls = []
    async with serve_outside_apis(tmp_path / "list", calls.append) as (apis, service):

        async def get(path):
            url = f"http://127.0.0.1:{service.port}/.outside/a.example:443{path}"
            async with aiohttp.request("GET", url) as answer:
                return answer.status

        yield apis, get, calls


async def test_entries_answer_in_order_and_a_later_step_comes_first(api):
    apis, get, _ = api
    url = "https://a.example/v1/*"
    apis.script(HttpScript("n", (HttpAnswer(0, 0, url, 500), HttpAnswer(0, 1, url, 200))))
    assert [await get("/v1/x") for _ in range(3)] == [500, 200, 200]
    apis.script(HttpScript("n", (HttpAnswer(1, 0, "https://a.example/v1/y", 201),)))
    assert [await get(path) for path in ("/v1/y?page=2", "/v1/x", "/v2/x")] == [201, 200, 404]
    apis.script(HttpScript("another", (HttpAnswer(0, 0, "https://a.example/v2/x?a=1"),)))
    assert [await get(path) for path in ("/v1/x", "/v2/x?a=2", "/v2/x?a=1")] == [404, 404, 200]


async def test_a_call_hangs_until_the_script_ends_and_its_key_is_not_recorded(api):
    apis, get, calls = api
    apis.script(HttpScript("n", (HttpAnswer(0, 0, "https://a.example/*", hangs=True),)))
    statuses = []

    async def call():
        statuses.append(await get("/x?q=tea&access_token=hunter2"))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call)
        while not calls:
            await anyio.sleep(0.01)
        await anyio.wait_all_tasks_blocked()
        assert statuses == []
        apis.script(None)
    assert statuses == [504]
    assert ("q=tea" in calls[0].url, "hunter2" in calls[0].url, calls[0].failed_on_purpose) == (
        True,
        False,
        True,
    )
