package reprove;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.xml.stream.XMLInputFactory;
import javax.xml.stream.XMLStreamException;
import javax.xml.stream.XMLStreamReader;
import org.apache.maven.project.MavenProject;

/** One run of Surefire or Failsafe, read from the reports that it writes to a new folder. */
final class Reports {
    /** One test's result. */
    static final class Case {
        File file;
        String names;
        String outcome = "passed";
        String message = "";
        String detail = "";
    }

    final List<Case> cases = new ArrayList<>();
    final Optional<Exception> failure;
    private final Map<String, String> classes = new HashMap<>();
    private final Path folder;
    private final MavenProject project;
    private final File summary;

    private Reports(Goal goal, MavenProject project) throws IOException, IllegalAccessException {
        this.project = project;
        folder = Files.createTempDirectory(Paths.get("/var/tmp"), ".reports");
        summary = (File) goal.get("summaryFile");
        failure = goal.set("reportsDirectory", folder.toFile()).run();
    }

    /** Runs the goal. */
    static Reports of(Goal goal, MavenProject project) throws IOException, IllegalAccessException, XMLStreamException {
        Reports reports = new Reports(goal, project);
        for (File file : reports.files()) {
            if (file.getName().matches("TEST-.*\\.xml")) {
                try (InputStream bytes = Files.newInputStream(file.toPath())) {
                    reports.read(XMLInputFactory.newInstance().createXMLStreamReader(bytes));
                }
            }
        }
        return reports;
    }

    boolean isSatisfied() throws IOException {
        return !failure.isPresent() && !hasCrashed() && cases.stream().noneMatch(each -> each.outcome.equals("failed"));
    }

    /** Whether the tests' JVM ended early. Failsafe says so only in its summary. */
    boolean hasCrashed() throws IOException {
        boolean hasSummary = summary != null && summary.exists();
        String said = hasSummary ? new String(Files.readAllBytes(summary.toPath()), "UTF-8") : "";
        said += failure.map(each -> each.getMessage() + each.getCause()).orElse("");
        return said.contains("SurefireBooterForkException") || said.contains("There was a timeout");
    }

    List<File> passingFiles() {
        return cases.stream().filter(each -> each.outcome.equals("passed")).map(each -> each.file).distinct()
            .collect(Collectors.toList());
    }

    void send(Session session) throws IOException {
        Map<String, Integer> counts = new HashMap<>();
        for (Case each : cases) {
            String path = Session.inWorkspace(each.file);
            String id = each.names.isEmpty() ? path : path + "::" + each.names;
            int count = each.names.isEmpty() ? 1 : counts.merge(id, 1, Integer::sum);
            Pattern inItsFile = Pattern.compile("\\(" + Pattern.quote(each.file.getName()) + ":(\\d+)");
            Matcher frame = inItsFile.matcher(each.detail);
            String at = frame.find() ? path + ":" + frame.group(1) : "";
            session.result(count == 1 ? id : id + "[" + count + "]", each.outcome, each.message, each.detail, at);
        }
    }

    void copyTo(Path destination) throws IOException {
        Files.createDirectories(destination);
        for (File file : files()) {
            Files.copy(file.toPath(), destination.resolve(file.getName()), StandardCopyOption.REPLACE_EXISTING);
        }
    }

    private File[] files() {
        File[] files = folder.toFile().listFiles(File::isFile);
        Arrays.sort(files);
        return files;
    }

    private void read(XMLStreamReader xml) throws IOException, XMLStreamException {
        String suite = "";
        Case last = null;
        while (xml.hasNext()) {
            if (xml.next() != XMLStreamReader.START_ELEMENT) {
                continue;
            }
            switch (xml.getLocalName()) {
                case "testsuite":
                    suite = attribute(xml, "name");
                    break;
                case "testcase":
                    last = named(suite, attribute(xml, "classname"), attribute(xml, "name"));
                    cases.add(last);
                    break;
                case "skipped":
                    last.outcome = "skipped";
                    last.message = attribute(xml, "message");
                    break;
                case "flakyFailure":
                case "flakyError":
                    last.outcome = "retried";
                    break;
                case "failure":
                case "error":
                    last.outcome = "failed";
                    // A failed assertion is known by the start of its message.
                    String type = xml.getLocalName().equals("failure") ? "AssertionError" : attribute(xml, "type");
                    last.message = type + ": " + attribute(xml, "message");
                    last.detail = xml.getElementText();
                    break;
                default:
                    break;
            }
        }
    }

    private static String attribute(XMLStreamReader xml, String name) {
        return Optional.ofNullable(xml.getAttributeValue(null, name)).orElse("");
    }

    /** Some releases give a display name in place of the class. A failure of a whole class has no method's name. */
    private Case named(String suite, String className, String method) throws IOException {
        Case found = new Case();
        boolean isAClass = className.matches("[\\w$]+(\\.[\\w$]+)+");
        String type = isAClass || suite.isEmpty() ? className : shownAs(suite, className);
        List<String> names = new ArrayList<>(Arrays.asList(type.split("\\$")));
        found.file = sourceOf(names.remove(0));
        if (!method.isEmpty() && !method.equals(className)) {
            names.add(method);
        }
        found.names = String.join("::", names);
        return found;
    }

    /** The suite, or the one class nested in it that has this display name among its constants. */
    private String shownAs(String suite, String displayName) throws IOException {
        String key = suite + " " + displayName;
        if (!classes.containsKey(key)) {
            ByteArrayOutputStream constant = new ByteArrayOutputStream();
            new DataOutputStream(constant).writeUTF(displayName);
            File outer = new File(project.getBuild().getTestOutputDirectory(), suite.replace('.', '/'));
            String own = Pattern.quote(outer.getName()) + "(\\$.+)?\\.class";
            File[] files = outer.getParentFile().listFiles((parent, name) -> name.matches(own));
            List<String> found = new ArrayList<>();
            for (File file : files == null ? new File[0] : files) {
                String bytes = new String(Files.readAllBytes(file.toPath()), "ISO-8859-1");
                if (bytes.contains(constant.toString("ISO-8859-1"))) {
                    found.add(file.getName().substring(outer.getName().length()).replaceFirst("\\.class$", ""));
                }
            }
            classes.put(key, found.size() == 1 ? suite + found.get(0) : suite);
        }
        return classes.get(key);
    }

    private File sourceOf(String type) {
        List<File> candidates = new ArrayList<>();
        for (String root : project.getTestCompileSourceRoots()) {
            for (String ending : new String[] {".java", ".kt", ".groovy", ".scala"}) {
                candidates.add(new File(root, type.replace('.', '/') + ending));
            }
        }
        return candidates.stream().filter(File::exists).findFirst().orElse(candidates.get(0));
    }
}
