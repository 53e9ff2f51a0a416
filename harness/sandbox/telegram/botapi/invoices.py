"""Invoices, and a bot's part in their payment."""

import re
import secrets
from dataclasses import replace

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.model import Content, Detail, Json
from harness.sandbox.telegram.payments import total
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: payments")

_STARS = "XTR"
_FLAGS = ("need_name", "need_phone_number", "need_email", "need_shipping_address", "is_flexible")
_REFUNDED = ("currency", "total_amount", "invoice_payload", "telegram_payment_charge_id")


def _prices(given: Params) -> list[Json]:
    prices = given.objects("prices", "LabeledPrice")
    if not prices:
        raise TelegramError("there must be at least one price")
    for price in prices:
        if not price.text("label"):
            raise TelegramError("can't parse LabeledPrice: LabeledPrice label must be non-empty")
        if not re.fullmatch(r"-?[0-9]{1,12}", price.text("amount")):
            raise TelegramError('can\'t parse LabeledPrice: Field "amount" must be a valid Number')
    return [{"label": price.text("label"), "amount": price.integer("amount")} for price in prices]


def invoice(call: Call) -> Content:
    title, description, payload, currency = map(
        call.required, ("title", "description", "payload", "currency")
    )
    prices = _prices(call)
    for broken, error in (
        (len(title) > 32, "TITLE_INVALID"),
        (len(description) > 255, "INVOICE_INVALID"),
        (len(payload.encode()) > 128, "INVOICE_PAYLOAD_INVALID"),
        (not re.fullmatch(r"[A-Za-z]{3}", currency), "CURRENCY_INVALID"),
        (total(prices) <= 0, "CURRENCY_TOTAL_AMOUNT_INVALID"),
        (currency == _STARS and len(prices) > 1, "STARS_INVOICE_INVALID"),
        (currency != _STARS and not call.text("provider_token"), "PAYMENT_PROVIDER_INVALID"),
    ):
        if broken:
            raise TelegramError(error)
    shown = {
        "title": title,
        "description": description,
        "start_parameter": call.text("start_parameter"),
        "currency": currency,
        "total_amount": total(prices),
    }
    terms: Json = {"payload": payload, **{flag: call.flag(flag) and currency != _STARS for flag in _FLAGS}}
    return Content(detail=Detail("invoice", shown), terms=terms)


def with_pay_button(content: Content) -> Content:
    rows = (content.markup or {}).get("inline_keyboard") or [[{"text": "Pay", "pay": True}]]
    if "pay" not in rows[0][0]:
        raise TelegramError("REPLY_MARKUP_BUY_EMPTY")
    return replace(content, markup={"inline_keyboard": rows})


@method("createInvoiceLink")
def create_invoice_link(call: Call) -> str:
    invoice(call)
    return f"https://t.me/${secrets.token_urlsafe(18)}"


def _shipping_options(call: Call) -> list[Json]:
    options = call.objects("shipping_options", "ShippingOption")
    if not options:
        raise TelegramError("there must be at least one shipping option")
    if not all(option.text("id") and option.text("title") for option in options):
        raise TelegramError("can't parse shipping option: its identifier and its title must be non-empty")
    return [{"id": option.text("id"), "prices": _prices(option)} for option in options]


@method("answerShippingQuery")
def answer_shipping_query(call: Call) -> bool:
    return call.answer(
        "shipping_query", _shipping_options(call) if call.flag("ok") else call.required("error_message")
    )


@method("answerPreCheckoutQuery")
def answer_pre_checkout_query(call: Call) -> bool:
    return call.answer("pre_checkout_query", call.flag("ok") or call.required("error_message"))


@method("refundStarPayment")
def refund_star_payment(call: Call) -> bool:
    charge, payer = call.required("telegram_payment_charge_id"), call.account()
    chat = call.world.privates.get(frozenset((payer, call.bot)))
    notices = (post.content.detail for post in (chat.posts if chat else ()) if post.content.detail)
    about = {
        notice.kind: notice.value
        for notice in notices
        if notice.kind.endswith("_payment") and notice.value["telegram_payment_charge_id"] == charge
    }
    if "refunded_payment" in about:
        raise TelegramError("CHARGE_ALREADY_REFUNDED")
    paid = about.get("successful_payment")
    if not (chat and paid and paid["currency"] == _STARS):
        raise TelegramError("CHARGE_NOT_FOUND")
    call.world.notice(chat, call.bot, Detail("refunded_payment", {name: paid[name] for name in _REFUNDED}))
    return True
