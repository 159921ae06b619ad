package reprove;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Optional;
import java.util.UUID;

/** One run of a goal: the daemon's orders for it, and the records that it sends back. */
final class Session {
    static final Path WORKSPACE = Paths.get("/workspace");
    private static final String CONTROL = "/run/reprove/";
    private static final int DETAIL_CHARACTERS = 4000;

    private final String name = "maven-" + UUID.randomUUID();

    Session() throws IOException {
        send("start", "", "runner", "maven");
    }

    static Optional<String> order(String name) throws IOException {
        try {
            return Optional.of(new String(Files.readAllBytes(Paths.get(CONTROL + name)), StandardCharsets.UTF_8));
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        }
    }

    static boolean isSurvey() throws IOException {
        return order("survey").isPresent();
    }

    /** A path as test ids spell it. */
    static String inWorkspace(File file) {
        return WORKSPACE.relativize(file.toPath().toAbsolutePath().normalize()).toString();
    }

    void result(String id, String outcome, String message, String detail, String at) throws IOException {
        String place = at.isEmpty() ? "" : message.split(":", 2)[0] + " " + at;
        send("result", "", "id", id, "outcome", outcome, "message", cut(message), "detail", cut(detail), "at", at,
            "place", place);
    }

    void planted(boolean hasFailed, String how) throws IOException {
        send("planted", ",\"failed\":" + hasFailed, "runner", "maven", "how", how);
    }

    void finish(boolean isSatisfied) throws IOException {
        send("finish", ",\"satisfied\":" + isSatisfied);
    }

    private void send(String event, String more, String... fields) throws IOException {
        StringBuilder line = new StringBuilder("{\"event\":" + quoted(event) + ",\"session\":" + quoted(name) + more);
        for (int index = 0; index < fields.length; index += 2) {
            line.append(',').append(quoted(fields[index])).append(':').append(quoted(fields[index + 1]));
        }
        // Modules may be built side by side.
        synchronized (Session.class) {
            try (FileOutputStream pipe = new FileOutputStream(CONTROL + "records", true)) {
                pipe.write((line + "}\n").getBytes(StandardCharsets.UTF_8));
            }
        }
    }

    private static String cut(String text) {
        return text.substring(0, Math.min(text.length(), DETAIL_CHARACTERS));
    }

    private static String quoted(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char each : text.toCharArray()) {
            json.append(each < ' ' || each == '"' || each == '\\' ? String.format("\\u%04x", (int) each) : each);
        }
        return json.append('"').toString();
    }
}
