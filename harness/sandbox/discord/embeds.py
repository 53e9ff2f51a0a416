"""Embeds and polls: their limits, and the form in which Discord hands them back."""

from harness.sandbox.discord import shapes
from harness.sandbox.discord.components import read_emoji
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import Form, present
from harness.sandbox.discord.media import SCHEMES, Media

_TOTAL = 6000


def _trimmed(form: Form, key: str, most: int) -> str | None:
    if isinstance(value := form.data.get(key), str):
        form.data[key] = value.strip()
    return form.text(key, most) or None


def _address(form: Form, key: str, media: Media) -> str | None:
    url = form.url(key, SCHEMES)
    return media.address(url) if url else None


def _picture(form: Form | None, media: Media) -> Json | None:
    url = _address(form, "url", media) if form else None
    return {"url": url, "proxy_url": url, "width": 0, "height": 0} if url else None


def _byline(form: Form | None, key: str, most: int, media: Media) -> Json | None:
    if not form or not (text := _trimmed(form, key, most)):
        return None
    icon = _address(form, "icon_url", media)
    return {key: text} | present(url=form.url("url"), icon_url=icon, proxy_icon_url=icon)


def _field(form: Form) -> Json:
    for key in ("name", "value"):
        if form.data.get(key) is None:
            form.need(key, None)
    return {
        "name": _trimmed(form, "name", 256) or "",
        "value": _trimmed(form, "value", 1024) or "",
        "inline": bool(form.flag("inline")),
    }


def _embed(form: Form, media: Media) -> Json:
    shown = present(
        title=_trimmed(form, "title", 256),
        description=_trimmed(form, "description", 4096),
        timestamp=shapes.optional_timestamp(form.time("timestamp")),
        author=_byline(form.child("author"), "name", 256, media),
        footer=_byline(form.child("footer"), "text", 2048, media),
        image=_picture(form.child("image"), media),
        thumbnail=_picture(form.child("thumbnail"), media),
        fields=[_field(field) for field in form.children("fields", 25)] or None,
    )
    if not shown and not (form.child("image") or form.child("thumbnail")):
        form.need("description", None)
    return present(type="rich", url=form.url("url"), color=form.integer("color", 0, 0xFFFFFF)) | shown


def _size(embed: Json) -> int:
    texts = [embed.get("title"), embed.get("description")]
    texts += [embed.get("author", {}).get("name"), embed.get("footer", {}).get("text")]
    texts += [field["name"] + field["value"] for field in embed.get("fields", ())]
    return sum(len(text or "") for text in texts)


def read_embeds(form: Form, media: Media) -> tuple[Json, ...]:
    embeds = tuple(_embed(child, media) for child in form.children("embeds", 10))
    if sum(map(_size, embeds)) > _TOTAL:
        raise form.invalid(
            "embeds", "MAX_EMBED_SIZE_EXCEEDED", f"Embed size exceeds maximum size of {_TOTAL}"
        )
    return embeds


def _answer(form: Form) -> Json:
    emoji = read_emoji(form)
    return present(text=form.need_text("text", 55), emoji=emoji and {"id": None} | emoji)


def read_poll(form: Form, now: float) -> Json:
    answers = [_answer(answer.need_child("poll_media")) for answer in form.children("answers", 10, least=1)]
    return {
        "question": {"text": form.need_child("question").need_text("text", 300)},
        "answers": [{"answer_id": id, "poll_media": answer} for id, answer in enumerate(answers, 1)],
        "expiry": shapes.timestamp(now + 3600 * (form.integer("duration", 1, 768) or 24)),
        "allow_multiselect": bool(form.flag("allow_multiselect")),
        "layout_type": 1,
        "results": {"answer_counts": [], "is_finalized": False},
    }
