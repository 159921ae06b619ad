mod ids;
mod java;
mod manifests;
mod needs;
mod syntax;
mod toolchains;
