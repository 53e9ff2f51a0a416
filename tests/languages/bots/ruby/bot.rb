# An ordinary bot on Net::HTTP. It answers "ping", and reads out a file that it is sent.
require "json"
require "net/http"
require "yaml"

TOKEN = YAML.load_file("config.yml").fetch("token")

def call(method, **fields)
  url = URI("https://api.telegram.org/bot#{TOKEN}/#{method}")
  response = Net::HTTP.post(url, fields.to_json, "Content-Type" => "application/json")
  JSON.parse(response.body).fetch("result")
end

def answer(message)
  return message["text"].sub("ping", "pong") unless message["document"]

  path = call("getFile", file_id: message["document"]["file_id"]).fetch("file_path")
  "It says #{Net::HTTP.get(URI("https://api.telegram.org/file/bot#{TOKEN}/#{path}"))}"
end

trap("TERM") { exit }
offset = 0
loop do
  call("getUpdates", offset: offset, timeout: 10, allowed_updates: ["message"]).each do |update|
    offset = update["update_id"] + 1
    message = update["message"]
    call("sendMessage", chat_id: message["chat"]["id"], text: answer(message))
  end
end
