# Made up.
token: "1000000002:AARubyBotMadeUpForTests0123456789ab"
