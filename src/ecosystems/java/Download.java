package reprove;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.Collectors;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Model;
import org.apache.maven.model.Parent;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.Repository;
import org.apache.maven.model.building.DefaultModelBuildingRequest;
import org.apache.maven.model.building.FileModelSource;
import org.apache.maven.model.building.ModelBuilder;
import org.apache.maven.model.building.ModelBuildingException;
import org.apache.maven.model.building.ModelBuildingRequest;
import org.apache.maven.model.resolution.ModelResolver;
import org.apache.maven.model.resolution.UnresolvableModelException;
import org.codehaus.plexus.PlexusContainer;
import org.eclipse.aether.AbstractRepositoryListener;
import org.eclipse.aether.DefaultRepositorySystemSession;
import org.eclipse.aether.RepositoryEvent;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.Artifact;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.collection.DependencyCollectionException;
import org.eclipse.aether.graph.Dependency;
import org.eclipse.aether.graph.DependencyNode;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.repository.WorkspaceReader;
import org.eclipse.aether.repository.WorkspaceRepository;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;
import org.eclipse.aether.transfer.ChecksumFailureException;
import org.eclipse.aether.util.graph.visitor.PreorderNodeListGenerator;

/**
 * Copies Maven and what the poms in poms.txt need into packages/repository, or else the artifacts a property names.
 *
 * <p>It runs inside the user's Maven, before that looks for a project, so their mirrors and logins apply. Poms are read
 * as data: no plugin or extension is loaded, and no repository that a pom names is asked.
 */
public final class Download extends AbstractMavenLifecycleParticipant {
    /** What the sandbox's Maven runs where a pom names no version. */
    private static final String[] DEFAULT_PLUGINS = {
        "maven-clean-plugin:3.2.0", "maven-resources-plugin:3.4.0", "maven-compiler-plugin:3.15.0",
        "maven-surefire-plugin:3.5.4", "maven-jar-plugin:3.5.0", "maven-install-plugin:3.1.4",
        "maven-deploy-plugin:3.1.4", "maven-war-plugin:3.5.1",
    };
    private static final String APACHE = "org.apache.maven.plugins:";
    private static final int CONNECTIONS = 8;

    private final Map<String, File> ownPoms = new ConcurrentHashMap<>();
    private final Set<String> asked = ConcurrentHashMap.newKeySet();
    private PlexusContainer container;
    private RepositorySystem system;
    private DefaultRepositorySystemSession session;
    private List<RemoteRepository> repositories;

    @Override
    public void afterSessionStart(MavenSession maven) {
        try {
            system = container.lookup(RepositorySystem.class);
            repositories = RepositoryUtils.toRepos(maven.getRequest().getRemoteRepositories());
            session = new DefaultRepositorySystemSession(maven.getRepositorySession());
            session.setIgnoreArtifactDescriptorRepositories(true).setTransferListener(null);
            session.setRepositoryListener(new Copier()).setWorkspaceReader(new Modules());
            Properties given = maven.getUserProperties();
            session.setSystemProperties(platform(given));
            List<Runnable> work = new ArrayList<>();
            if (given.getProperty("reprove.artifacts").isEmpty()) {
                system.resolveArtifact(session, requestFor(new DefaultArtifact(given.getProperty("reprove.maven"))));
                readModels(platform(given)).forEach(model -> plan(model, work));
            } else {
                for (String coordinates : given.getProperty("reprove.artifacts").split(",")) {
                    work.add(() -> fetch(tool(coordinates, Collections.emptyList()), true));
                }
            }
            new ForkJoinPool(CONNECTIONS).submit(() -> work.parallelStream().forEach(Runnable::run)).get();
        } catch (Exception failure) {
            stop(failure);
        }
        System.exit(0);
    }

    /** What a profile or a property may depend on. The user's variables are not among it. */
    private static Properties platform(Properties given) {
        Properties properties = new Properties();
        for (String name : Arrays.asList("os.name", "os.arch", "os.version", "java.home", "file.separator")) {
            properties.setProperty(name, System.getProperty(name));
        }
        for (String name : Arrays.asList("java.version", "java.specification.version")) {
            properties.setProperty(name, given.getProperty("reprove.java", System.getProperty(name)));
        }
        properties.setProperty("env.CI", "true");
        return properties;
    }

    /** One module may import another, which is known by name only once it has been read. */
    private List<Model> readModels(Properties platform) throws Exception {
        List<Model> models = new ArrayList<>();
        List<String> unread = Files.readAllLines(Paths.get("poms.txt"));
        while (!unread.isEmpty()) {
            List<String> failed = new ArrayList<>();
            for (String path : unread) {
                File pom = new File(path).getCanonicalFile();
                ModelBuildingRequest request = new DefaultModelBuildingRequest().setPomFile(pom);
                request.setValidationLevel(ModelBuildingRequest.VALIDATION_LEVEL_MINIMAL);
                request.setSystemProperties(platform).setModelResolver(new Poms());
                try {
                    Model model = container.lookup(ModelBuilder.class).build(request).getEffectiveModel();
                    ownPoms.put(model.getGroupId() + ":" + model.getArtifactId() + ":" + model.getVersion(), pom);
                    models.add(model);
                } catch (ModelBuildingException failure) {
                    failed.add(path);
                    if (failed.equals(unread)) {
                        throw failure;
                    }
                }
            }
            unread = failed;
        }
        return models;
    }

    private void plan(Model model, List<Runnable> work) {
        CollectRequest request = new CollectRequest(convert(model.getDependencies()), null, repositories);
        if (model.getDependencyManagement() != null) {
            request.setManagedDependencies(convert(model.getDependencyManagement().getDependencies()));
        }
        List<Artifact> libraries = fetch(request, true);

        List<Plugin> plugins = new ArrayList<>(model.getBuild().getPlugins());
        plugins.removeIf(plugin -> !plugin.isExtensions() && plugin.getExecutions().isEmpty());
        for (String coordinates : DEFAULT_PLUGINS) {
            if (coordinates.startsWith("maven-war") && !model.getPackaging().equals("war")) {
                continue;
            }
            String key = APACHE + coordinates.split(":")[0];
            Plugin plugin = model.getBuild().getPluginsAsMap().get(key);
            if (plugin == null) {
                plugin = model.getBuild().getPluginManagement().getPluginsAsMap().getOrDefault(key, new Plugin());
            }
            plugin.setArtifactId(coordinates.split(":")[0]);
            plugin.setVersion(plugin.getVersion() == null ? coordinates.split(":")[1] : plugin.getVersion());
            plugins.add(plugin);
        }
        for (Plugin plugin : plugins) {
            String version = plugin.getVersion() == null ? "RELEASE" : plugin.getVersion();
            planTool(plugin.getKey() + ":" + version, convert(plugin.getDependencies()), work);
            if (plugin.getArtifactId().matches("maven-(surefire|failsafe)-plugin")) {
                planTool("org.apache.maven.surefire:surefire-junit4:" + version, null, work);
                planTool("org.apache.maven.surefire:surefire-junit-platform:" + version, null, work);
            }
        }
        model.getBuild().getExtensions().forEach(each ->
            planTool(each.getGroupId() + ":" + each.getArtifactId() + ":" + each.getVersion(), null, work));
        // Surefire adds these to the tests' class path, in the project's own version of JUnit.
        for (Artifact library : libraries) {
            if (library.getArtifactId().equals("junit-platform-commons")) {
                planTool("org.junit.platform:junit-platform-launcher:" + library.getVersion(), null, work);
            } else if (library.getArtifactId().equals("junit-jupiter-api")) {
                planTool("org.junit.jupiter:junit-jupiter-engine:" + library.getVersion(), null, work);
            }
        }
    }

    /** The tests may never use it, so whether its absence matters shows only in the sandbox. */
    private void planTool(String coordinates, List<Dependency> added, List<Runnable> work) {
        if (asked.add(coordinates + added)) {
            work.add(() -> fetch(tool(coordinates, added), false));
        }
    }

    private CollectRequest tool(String coordinates, List<Dependency> added) {
        return new CollectRequest(new Dependency(new DefaultArtifact(coordinates), null), added, repositories);
    }

    private List<Dependency> convert(List<org.apache.maven.model.Dependency> dependencies) {
        return dependencies.stream()
            .map(each -> RepositoryUtils.toDependency(each, session.getArtifactTypeRegistry()))
            .collect(Collectors.toList());
    }

    private List<Artifact> fetch(CollectRequest request, boolean isNeeded) {
        DependencyNode root;
        try {
            root = system.collectDependencies(session, request).getRoot();
        } catch (DependencyCollectionException failure) {
            judge(failure, isNeeded);
            return Collections.emptyList();
        }
        PreorderNodeListGenerator graph = new PreorderNodeListGenerator();
        root.accept(graph);
        List<Artifact> artifacts = graph.getDependencies(true).stream()
            .filter(each -> !each.getScope().equals("system"))
            .map(Dependency::getArtifact)
            .collect(Collectors.toList());
        try {
            system.resolveArtifacts(session, artifacts.stream().map(this::requestFor).collect(Collectors.toList()));
        } catch (ArtifactResolutionException failure) {
            failure.getResults().forEach(result -> result.getExceptions().forEach(each -> judge(each, false)));
            judge(failure, isNeeded);
        }
        return artifacts;
    }

    private ArtifactRequest requestFor(Artifact artifact) {
        return new ArtifactRequest(artifact, repositories, null);
    }

    private static void judge(Exception failure, boolean isNeeded) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (isNeeded || cause instanceof ChecksumFailureException) {
                stop(failure);
            }
        }
    }

    private static synchronized void stop(Exception failure) {
        Throwable first = failure;
        while (first.getCause() != null && !String.valueOf(first.getMessage()).startsWith("Could not")) {
            first = first.getCause();
        }
        System.err.println(first.getMessage());
        System.exit(1);
    }

    /** Takes each file as Maven resolves it, whether from a repository or from the user's cache. */
    private final class Copier extends AbstractRepositoryListener {
        @Override
        public void artifactDownloading(RepositoryEvent event) {
            System.out.println(event.getArtifact());
        }

        @Override
        public void artifactResolved(RepositoryEvent event) {
            if (event.getFile() != null && !ownPoms.containsValue(event.getFile())) {
                copy(event.getFile(), session.getLocalRepositoryManager().getPathForLocalArtifact(event.getArtifact()));
            }
        }

        @Override
        public void metadataResolved(RepositoryEvent event) {
            if (event.getFile() != null) {
                copy(event.getFile(), session.getLocalRepositoryManager().getPathForLocalMetadata(event.getMetadata()));
            }
        }

        private synchronized void copy(File file, String name) {
            Path top = Paths.get("packages", "repository");
            Path copy = top.resolve(name).normalize();
            try {
                if (copy.startsWith(top) && asked.add(name)) {
                    Files.createDirectories(copy.getParent());
                    Files.copy(file.toPath(), copy, StandardCopyOption.REPLACE_EXISTING);
                }
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }

    /** The project's own modules are never looked for in a repository. */
    private final class Modules implements WorkspaceReader {
        private final WorkspaceRepository repository = new WorkspaceRepository();

        @Override
        public WorkspaceRepository getRepository() {
            return repository;
        }

        @Override
        public File findArtifact(Artifact artifact) {
            return ownPoms.get(artifact.getGroupId() + ":" + artifact.getArtifactId() + ":" + artifact.getVersion());
        }

        @Override
        public List<String> findVersions(Artifact artifact) {
            return Collections.emptyList();
        }
    }

    /** Finds parents and imported poms. */
    private final class Poms implements ModelResolver {
        @Override
        public FileModelSource resolveModel(String group, String name, String version)
                throws UnresolvableModelException {
            try {
                ArtifactRequest request = requestFor(new DefaultArtifact(group, name, "pom", version));
                return new FileModelSource(system.resolveArtifact(session, request).getArtifact().getFile());
            } catch (ArtifactResolutionException failure) {
                throw new UnresolvableModelException(failure.getMessage(), group, name, version, failure);
            }
        }

        @Override
        public FileModelSource resolveModel(Parent parent) throws UnresolvableModelException {
            return resolveModel(parent.getGroupId(), parent.getArtifactId(), parent.getVersion());
        }

        @Override
        public FileModelSource resolveModel(org.apache.maven.model.Dependency imported)
                throws UnresolvableModelException {
            return resolveModel(imported.getGroupId(), imported.getArtifactId(), imported.getVersion());
        }

        @Override
        public void addRepository(Repository repository) {
            // Only the user's settings choose repositories.
        }

        @Override
        public void addRepository(Repository repository, boolean replace) {
            // The same.
        }

        @Override
        public ModelResolver newCopy() {
            return this;
        }
    }
}
