"""Paying an invoice, as a person would in the app. No driver can."""

import secrets

from harness.core.user_actions import ActionResult, Offer
from harness.sandbox.telegram.botapi.render import present, user
from harness.sandbox.telegram.model import Account, Detail, Json, Post
from harness.sandbox.telegram.world import World

_ADDRESS = {
    "country_code": "US",
    "state": "CA",
    "city": "Sandbox",
    "street_line1": "1 Test Street",
    "street_line2": "",
    "post_code": "90001",
}


def total(prices: list[Json]) -> int:
    return sum(price["amount"] for price in prices)


async def pay(world: World, payer: Account, post: Post) -> ActionResult:
    """With the first way of shipping that the bot offers, and no tip."""
    terms, invoice = post.content.terms, post.content.detail
    if terms is None or invoice is None:
        raise LookupError("that message is no invoice")
    details = {
        "name": payer.name,
        "phone_number": payer.phone or "9996620000",
        "email": "tester@example.com",
        "shipping_address": _ADDRESS,
    }
    order = {
        "currency": invoice.value["currency"],
        "total_amount": invoice.value["total_amount"],
        "invoice_payload": terms["payload"],
    } | present(order_info={name: value for name, value in details.items() if terms[f"need_{name}"]})
    who = {"from": user(payer)}
    if terms["is_flexible"] and terms["need_shipping_address"]:
        asked = who | {"invoice_payload": terms["payload"], "shipping_address": _ADDRESS}
        answer = (await world.ask("shipping_query", asked, payer, post.chat)).answer
        if not isinstance(answer, list):
            return _failed(answer)
        order["shipping_option_id"] = answer[0]["id"]
        order["total_amount"] += total(answer[0]["prices"])
    answer = (await world.ask("pre_checkout_query", who | order, payer, post.chat)).answer
    if answer is not True:
        return _failed(answer)
    charges = {f"{side}_payment_charge_id": secrets.token_hex(12) for side in ("telegram", "provider")}
    receipt = world.notice(
        world.private(payer, world.bot), payer, Detail("successful_payment", order | charges)
    )
    return ActionResult((receipt.id_for(payer),))


def _failed(why: str | None) -> ActionResult:
    return ActionResult(offer=Offer(why) if why else None, unanswered=why is None)
