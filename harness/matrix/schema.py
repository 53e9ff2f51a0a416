"""The matrix format as JSON Schema, for editors. It also allows the shorthands that the loader reads."""

from typing import Any

from harness.matrix.model import MatrixTable

_SHORTHANDS = {
    "#/$defs/Count": {"type": "integer", "minimum": 1},
    "#/$defs/ExpectedFile": {"type": "string"},
    "#/$defs/File": {"type": "string"},
}


def _as_typed(schema: dict[str, Any], key: str) -> dict[str, Any]:
    notes = {"description": schema["description"]} if "description" in schema else {}
    body = {name: value for name, value in schema.items() if name not in ("description", "title", "default")}
    if "anyOf" in body:  # TOML has no null.
        forms = [_as_typed(form, key) for form in body["anyOf"] if form.get("type") != "null"]
        return notes | (forms[0] if len(forms) == 1 else {"anyOf": forms})
    if body.get("type") == "array":
        item = _as_typed(body["items"], key)
        return notes | {"anyOf": [item, body | {"items": item}]}
    if body.get("$ref") in _SHORTHANDS:
        return notes | {"anyOf": [body, _SHORTHANDS[body["$ref"]]]}
    if body.get("type") == "string" and "const" not in body:
        return notes | {"type": ["string", "number"]}
    if key == "vars":
        return notes | body | {"additionalProperties": {"type": ["string", "number"]}}
    return notes | body


def json_schema() -> dict[str, Any]:
    schema = MatrixTable.model_json_schema()
    for table in (schema, *schema["$defs"].values()):
        if "properties" in table:
            table["properties"] = {key: _as_typed(value, key) for key, value in table["properties"].items()}
    schema["$defs"]["Place"]["enum"] += ["channel", "topic"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "harness matrix"}
