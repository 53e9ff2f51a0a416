import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.FileReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** An ordinary bot on java.net.http. It answers "ping", and reads out a file that it is sent. */
public class TelegramBot {
    static final HttpClient HTTP = HttpClient.newHttpClient();
    static String token;

    public static void main(String[] arguments) throws Exception {
        var config = new Properties();
        config.load(new FileReader("bot.properties"));
        token = config.getProperty("telegram.token");

        long offset = 0;
        while (true) {
            var asked = Map.of("offset", offset, "timeout", 10, "allowed_updates", List.of("message"));
            for (var update : call("getUpdates", asked).getAsJsonArray()) {
                offset = update.getAsJsonObject().get("update_id").getAsLong() + 1;
                var message = update.getAsJsonObject().getAsJsonObject("message");
                var chat = message.getAsJsonObject("chat").get("id");
                call("sendMessage", Map.of("chat_id", chat, "text", answer(message)));
            }
        }
    }

    static String answer(JsonObject message) throws Exception {
        if (!message.has("document")) {
            return message.get("text").getAsString().replace("ping", "pong");
        }
        var id = message.getAsJsonObject("document").get("file_id");
        var path = call("getFile", Map.of("file_id", id)).getAsJsonObject().get("file_path").getAsString();
        var url = URI.create("https://api.telegram.org/file/bot" + token + "/" + path);
        return "It says " + HTTP.send(HttpRequest.newBuilder(url).build(), BodyHandlers.ofString()).body();
    }

    static JsonElement call(String method, Map<String, ?> fields) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("https://api.telegram.org/bot" + token + "/" + method))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(new Gson().toJson(fields)))
                .build();
        var body = HTTP.send(request, BodyHandlers.ofString()).body();
        return JsonParser.parseString(body).getAsJsonObject().get("result");
    }
}
