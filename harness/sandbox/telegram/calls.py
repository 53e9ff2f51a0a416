"""What the sandbox serves, and where it is known to differ from Telegram. The docs are made from this."""

from harness.sandbox.telegram.botapi import methods
from harness.sandbox.telegram.mtproto import service

DIFFERENCES = [
    "Nothing here has been compared with the real service. The rules come from its documentation and from "
    "the source of its Bot API server; the wording of rarer errors may differ.",
    "A call that is not listed gets a 400 that names it, also where Telegram knows no such method and "
    "would answer 404.",
    "A file given by its URL is fetched only from loopback, which Telegram could not reach, and with no "
    "redirect. Any other URL is refused as not implemented, and links get no preview.",
    "A file id that is written into the bot is accepted if it has the shape of Telegram's, and a grey "
    "picture stands in for the file. So is any name of a sticker set. Only a live run shows that they exist.",
    "Inside a JSON parameter, the types of the common fields are checked, and `null` is refused there as "
    "Telegram refuses it. Not checked: the fields that only one kind of inline result or of `InputMedia` "
    "has, those inside `request_users`, `request_chat` and `login_url`, a poll's media and countries, "
    "message effects, thumbnails and suggested posts.",
    "A message's link addresses may take 9,500 bytes together, and a keyboard's labels and values 10,000. "
    "Telegram documents neither limit; the figures are from users' reports.",
    "A webhook on loopback may use plain HTTP and any port. Any other is delivered to `webhook-port`, and "
    "its name and certificate are not checked.",
    "Any second `getUpdates` ends a waiting one with 409. Telegram does so only if the second waits too.",
    "A bot's first `getUpdates` does not wait if its offset is negative, so skipping the backlog is quick.",
    "There are no games, business accounts or topics in private chats.",
    "There is one channel, `@sandbox_channel`, where the bot is an administrator. No step posts in it "
    "or reads it.",
    "Nobody joins by an invite link. With `join-requests`, a `join` step asks to join and waits up to 10 "
    "seconds for the bot's decision.",
    "Inline mode and its feedback are always on, and no result is cached. A result that is a game, an "
    "invoice or a file at a URL is listed, but picking it is refused as not implemented.",
    "A payer takes the first way of shipping and gives no tip. Any provider token and any amount above zero "
    "will do, and an invoice link cannot be opened.",
    "A message's first reaction comes as an edit too, as users report. Bots get it only for a person's.",
    "A photo's largest size keeps its format, and `like-live` only adds bytes. Its smaller sizes are "
    "plain grey PNGs. Telegram makes them all JPEG. "
    "Audio and video are not examined, so their kind and duration are what the sender declared.",
    "Rich messages cannot have media or maps. Footnotes and anchors in their Markdown stay plain text.",
    "Phone and card numbers get no automatic entity, "
    "and a link with no scheme gets one only for common endings.",
    "A poll never closes by itself, and messages never grow too old to edit or delete.",
    "A member who has left is back, with no update, when they next act. A ban or a restriction lasts until "
    "the bot lifts it, its time is up, or a step has them `join` or `leave`.",
    "With privacy mode on, the bot gets only `/command@bot` and replies to itself. Telegram also passes on "
    "a bare `/command` if the bot was the last bot to speak.",
    "The group has an `@name`, but keeps out non-members as a private group does.",
    "A button press must be answered within 15 seconds, and any other query within 10. "
    "Telegram documents only the figure for a pre-checkout.",
    "With `rate-limits`, a chat takes 3 messages in 3 seconds, a group 20 in a minute and an account 30 in "
    "a second; a bot's edits count, and an album counts once. Telegram documents only rough figures. "
    "An account may read 3,000 messages of history in 30 seconds, as users report.",
    "With `redeliver`, a bot gets an update again under the same `update_id` even after confirming it. "
    "Telegram repeats only what is unconfirmed.",
    "A repeated `random_id` gets the first send's result. With `server-errors`, half get "
    "`RANDOM_ID_DUPLICATE` instead; Telegram does not document when it gives which.",
    "`deny=send_messages_in_threads` is refused as `TOPIC_CLOSED`, the nearest thing that Telegram has.",
    "MTProto has no key exchange and only the TcpFull transport: a client starts from a session that the "
    "sandbox hands out. Only the first user account can sign in, and the bot's files are in its data centre.",
    "The group's updates stop for a client that has asked for its difference and then stops asking. Telegram "
    "says only that they may stop.",
]


def supported() -> dict[str, list[str]]:
    """The calls, by group."""
    return {group.title: sorted(group.handlers) for group in (*methods.GROUPS, *service.GROUPS)}
