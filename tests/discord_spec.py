"""Checks the local Discord's answers, and what it accepts, against Discord's own OpenAPI description."""

import json
from functools import cache

import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.support import ROOT

SPEC = ROOT.parent / "shared" / "discord-openapi" / "openapi.json"

needs_spec = pytest.mark.skipif(not SPEC.exists(), reason="Discord's OpenAPI description is not at hand")


@cache
def _spec():
    spec = json.loads(SPEC.read_text(encoding="utf-8"))
    # The first correction. The description gives a form error's inner code the type of the outer one, an
    # integer; Discord's reference ("Error Messages") shows names such as BASE_TYPE_REQUIRED there.
    schemas = spec["components"]["schemas"]
    named = {**schemas["Error"], "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}
    schemas["InnerErrors"]["properties"]["_errors"]["items"] = named
    # The second. It lacks the type of a forward's reference, which the reference's "Message Resource" has.
    schemas["MessageReferenceType"]["oneOf"].append({"const": 1})
    return spec


@cache
def _validator(method, route, status):
    """None for an answer with no body. Raises KeyError for one that the description does not have."""
    spec = _spec()
    if status >= 400:
        name = "RatelimitedResponse" if status == 429 else "ErrorResponse"
        schema = {"$ref": f"#/components/schemas/{name}"}
    else:
        response = spec["paths"][route][method.lower()]["responses"][str(status)]
        if "content" not in response:
            return None
        schema = response["content"]["application/json"]["schema"]
    return Draft202012Validator({**schema, "components": spec["components"]})


def violation(exchange):
    """What is wrong with one answer, or None."""
    call = f"{exchange.method} {exchange.route} -> {exchange.status}"
    try:
        validator = _validator(exchange.method, exchange.route, exchange.status)
    except KeyError:
        return f"{call}: not in the description"
    if validator is None:
        return None if exchange.body is None else f"{call}: must have no body"
    error = best_match(validator.iter_errors(json.loads(json.dumps(exchange.body))))
    return error and f"{call}: {error.json_path}: {error.message[:300]}"


def _alternatives(schema):
    """The plain schemas that this one is a choice of, apart from null."""
    if "$ref" in schema:
        return _alternatives(_spec()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return [plain for choice in choices for plain in _alternatives(choice)]
    return [] if schema.get("type") == "null" else [schema]


def beyond_limits(method, route):
    """Each field of the route's request body with a value that no form of the request allows."""
    content = _spec()["paths"][route][method.lower()].get("requestBody", {}).get("content", {})
    fields = {}
    for form in _alternatives(content.get("application/json", {}).get("schema", {})):
        for name, schema in form.get("properties", {}).items():
            fields.setdefault(name, []).extend(_alternatives(schema))
    oversteps = {
        "maxLength": lambda limits: "a" * (max(limits) + 1),
        "maxItems": lambda limits: [str(10**18 + n) for n in range(max(limits) + 1)],
        "maximum": lambda limits: max(limits) + 1,
        "minimum": lambda limits: min(limits) - 1,
    }
    for name, schemas in fields.items():
        for keyword, overstep in oversteps.items():
            if schemas and all(keyword in schema for schema in schemas):
                yield name, overstep([int(schema[keyword]) for schema in schemas])


class Traffic:
    """`Traffic(server)` records every REST answer. They are checked later, so the server stays quick."""

    def __init__(self, server):
        self.exchanges = []
        server.observe(self.exchanges.append)

    def violations(self):
        """Empty when the description is not at hand: mark a test that is only about it with `needs_spec`."""
        return sorted(set(filter(None, map(violation, self.exchanges)))) if SPEC.exists() else []

    def succeeded(self):
        return {f"{seen.method} {seen.route}" for seen in self.exchanges if seen.status < 300}
