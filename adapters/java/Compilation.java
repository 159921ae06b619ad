package reprove;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Paths;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.plugin.AbstractMojoExecutionException;
import org.apache.maven.project.MavenProject;

/** Code that does not compile. */
final class Compilation {
    private static final Pattern ERROR =
        Pattern.compile("(?m)^(/workspace/.+\\.java):\\[(\\d+),\\d+] (?:error: )?(.*)");

    private Compilation() {
    }

    /** The whole build stops here. */
    static void report(Throwable failure) {
        try {
            Matcher first = ERROR.matcher(account(failure));
            Session session = new Session();
            if (first.find()) {
                session.result("build", "load_failed", first.group(3), account(failure), at(first));
            } else {
                session.result("build", "load_failed", String.valueOf(failure.getMessage()), account(failure), "");
            }
            session.finish(false);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Reports each file of tests that fails to compile, until the others do. Maven then runs the goal as usual. */
    static void leaveOutWhatFails(Goal goal, MavenProject project) throws IOException, IllegalAccessException {
        Set<Object> excluded = new HashSet<>();
        if (goal.get("testExcludes") instanceof Set) {
            excluded.addAll((Set<?>) goal.get("testExcludes"));
        }
        Map<String, String[]> failed = new LinkedHashMap<>();
        for (Optional<Exception> failure = goal.run(); failure.isPresent(); failure = goal.run()) {
            int before = excluded.size();
            for (Matcher error = ERROR.matcher(account(failure.get())); error.find();) {
                for (String root : project.getTestCompileSourceRoots()) {
                    if (Paths.get(error.group(1)).startsWith(root)) {
                        excluded.add(Paths.get(root).relativize(Paths.get(error.group(1))).toString());
                        failed.putIfAbsent(error.group(1), new String[] {error.group(3), error.group(), at(error)});
                    }
                }
            }
            if (excluded.size() == before) {
                return;
            }
            goal.set("testExcludes", excluded);
        }
        if (!failed.isEmpty()) {
            Session session = new Session();
            for (Map.Entry<String, String[]> file : failed.entrySet()) {
                String[] error = file.getValue();
                String id = Session.inWorkspace(new File(file.getKey()));
                session.result(id, "load_failed", error[0], error[1], error[2]);
            }
            session.finish(false);
        }
        goal.set("skip", true);
    }

    private static String at(Matcher error) {
        return Session.inWorkspace(new File(error.group(1))) + ":" + error.group(2);
    }

    private static String account(Throwable failure) {
        boolean isMavens = failure instanceof AbstractMojoExecutionException;
        String whole = isMavens ? ((AbstractMojoExecutionException) failure).getLongMessage() : null;
        return whole == null ? String.valueOf(failure.getMessage()) : whole;
    }
}
