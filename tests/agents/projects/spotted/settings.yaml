# The token is made up.
token: "1000000005:AASpottedMadeUpForTests0123456789ab"
bot_tag: "@spotted_bot"
