import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.FileReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.WebSocket;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** An ordinary gateway client on java.net.http. It answers "ping", and reads out a file that it is sent. */
public class DiscordBot implements WebSocket.Listener {
    static final int DISPATCH = 0, HEARTBEAT = 1, IDENTIFY = 2, HELLO = 10;
    /** Guilds, their messages, direct messages and message content. */
    static final int INTENTS = 1 | 1 << 9 | 1 << 12 | 1 << 15;
    static final HttpClient HTTP = HttpClient.newHttpClient();

    final BlockingQueue<JsonObject> payloads = new LinkedBlockingQueue<>();
    final StringBuilder unfinished = new StringBuilder();
    volatile long sequence;
    String token;
    WebSocket gateway;

    public static void main(String[] arguments) throws Exception {
        new DiscordBot().run();
    }

    void run() throws Exception {
        var config = new Properties();
        config.load(new FileReader("bot.properties"));
        token = config.getProperty("discord.token");

        var url = URI.create("wss://gateway.discord.gg/?v=10&encoding=json");
        gateway = HTTP.newWebSocketBuilder().buildAsync(url, this).join();
        while (true) {
            var payload = payloads.take();
            int op = payload.get("op").getAsInt();
            if (op == HELLO) {
                identify(payload.getAsJsonObject("d").get("heartbeat_interval").getAsLong());
            } else if (op == DISPATCH) {
                sequence = payload.get("s").getAsLong();
                if (payload.get("t").getAsString().equals("MESSAGE_CREATE")) {
                    onMessage(payload.getAsJsonObject("d"));
                }
            }
        }
    }

    @Override
    public CompletionStage<?> onText(WebSocket socket, CharSequence part, boolean last) {
        unfinished.append(part);
        if (last) {
            payloads.add(JsonParser.parseString(unfinished.toString()).getAsJsonObject());
            unfinished.setLength(0);
        }
        socket.request(1);
        return null;
    }

    void identify(long interval) {
        Executors.newSingleThreadScheduledExecutor()
                .scheduleAtFixedRate(() -> send(HEARTBEAT, sequence), interval, interval, TimeUnit.MILLISECONDS);
        var properties = Map.of("os", "linux", "browser", "java", "device", "java");
        send(IDENTIFY, Map.of("token", token, "intents", INTENTS, "properties", properties));
    }

    synchronized void send(int op, Object data) {
        gateway.sendText(new Gson().toJson(Map.of("op", op, "d", data)), true).join();
    }

    void onMessage(JsonObject message) throws Exception {
        var text = message.get("content").getAsString();
        var files = message.getAsJsonArray("attachments");
        if (files.size() > 0) {
            var url = URI.create(files.get(0).getAsJsonObject().get("url").getAsString());
            var content = HTTP.send(HttpRequest.newBuilder(url).build(), BodyHandlers.ofString()).body();
            answer(message, "It says " + content);
        } else if (text.contains("ping ")) {
            answer(message, "pong " + text.split("ping ", 2)[1]);
        }
    }

    void answer(JsonObject message, String text) throws Exception {
        var channel = message.get("channel_id").getAsString();
        var url = URI.create("https://discord.com/api/v10/channels/" + channel + "/messages");
        var request = HttpRequest.newBuilder(url)
                .header("Authorization", "Bot " + token)
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(new Gson().toJson(Map.of("content", text))))
                .build();
        HTTP.send(request, BodyHandlers.discarding());
    }
}
