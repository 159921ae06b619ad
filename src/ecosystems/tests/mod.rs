mod ids;
mod manifests;
mod needs;
mod syntax;
mod toolchains;
