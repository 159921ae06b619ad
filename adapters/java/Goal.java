package reprove;

import java.lang.reflect.Field;
import java.util.Optional;
import org.apache.maven.plugin.Mojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;

/** A plugin's goal, configured and ready to run. Its classes are out of an extension's sight, so it is set by name. */
final class Goal {
    private final Mojo mojo;

    Goal(Mojo mojo) {
        this.mojo = mojo;
    }

    /** Does nothing if this release of the plugin has no such parameter. */
    Goal set(String parameter, Object value) throws IllegalAccessException {
        Optional<Field> field = field(parameter);
        if (field.isPresent()) {
            field.get().set(mojo, value);
        }
        return this;
    }

    Object get(String parameter) throws IllegalAccessException {
        Optional<Field> field = field(parameter);
        return field.isPresent() ? field.get().get(mojo) : null;
    }

    /** How it failed, if it did. */
    Optional<Exception> run() {
        try {
            mojo.execute();
            return Optional.empty();
        } catch (MojoExecutionException | MojoFailureException failure) {
            return Optional.of(failure);
        }
    }

    private Optional<Field> field(String name) {
        for (Class<?> type = mojo.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return Optional.of(field);
                }
            }
        }
        return Optional.empty();
    }
}
