"""The matrix format as JSON Schema, for editors. It also allows the shorthands that the loader reads."""

import ast
import inspect
import itertools
from typing import Any

from harness.core.actions import Action
from harness.core.values import PLACE_ALIASES
from harness.matrix import model, script

_SHORTHANDS = {
    "#/$defs/Count": {"type": "integer", "minimum": 1},
    "#/$defs/CallCount": {"type": "integer", "minimum": 0},
    "#/$defs/ExpectedFile": {"type": "string"},
    "#/$defs/File": {"type": "string"},
}


def _as_typed(schema: dict[str, Any], key: str) -> dict[str, Any]:
    body = {name: value for name, value in schema.items() if name not in ("description", "title", "default")}
    if "anyOf" in body:  # TOML has no null.
        forms = [_as_typed(form, key) for form in body["anyOf"] if form.get("type") != "null"]
        return forms[0] if len(forms) == 1 else {"anyOf": forms}
    if "items" in body:
        item = _as_typed(body["items"], key)
        return {"anyOf": [item, body | {"items": item}]}
    if body.get("$ref") in _SHORTHANDS:
        return {"anyOf": [body, _SHORTHANDS[body["$ref"]]]}
    if body.get("type") == "string" and "const" not in body:
        return {"type": ["string", "number"]}
    if key == "vars":
        return body | {"additionalProperties": {"type": ["string", "number"]}}
    return body


def _docstrings() -> dict[tuple[str, str], str]:
    """By class and field. Pydantic can read these too, but would do so at every start of the harness."""
    found = {}
    for table in ast.parse(inspect.getsource(model) + inspect.getsource(script)).body:
        for field, after in itertools.pairwise(table.body) if isinstance(table, ast.ClassDef) else ():
            match table, field, after:
                case ast.ClassDef(name), ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    found[name, key] = " ".join(text.split())
    return found


def json_schema() -> dict[str, Any]:
    schema, docstrings = model.MatrixTable.model_json_schema(), _docstrings()
    for table in (schema, *schema["$defs"].values()):
        for key, value in table.get("properties", {}).items():
            classes = (vars(script) | vars(model))[table["title"]].__mro__
            note = next(filter(None, (docstrings.get((owner.__name__, key)) for owner in classes)), None)
            note = note or (value.get("description") if key in tuple(Action) else None)
            table["properties"][key] = _as_typed(value, key) | ({"description": note} if note else {})
    schema["$defs"]["Place"]["enum"] += PLACE_ALIASES
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "harness matrix"}
