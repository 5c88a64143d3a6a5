//! Installs the servers, engines and old releases of `integration-tests/peers`, and runs its tests.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{require, run};
use crate::tools::{self, install};
use crate::workspace::{Profile, Workspace};

const FOLDER: &str = "integration-tests/peers";
const SERVERS: [&str; 6] = ["hadoop", "hdfs", "hive-server", "clients", "rest", "flink"];
const OLD_RELEASES: [&str; 8] =
    ["0.4.0-incubating", "0.7.0-incubating", "0.8.2", "0.9.0", "1.0.1", "1.2.0", "1.4.2", "2.0.0"];
const AZURITE: &str = "azurite@3.37.0";

pub(crate) fn install_servers(workspace: &Workspace) -> Result<()> {
    SERVERS.into_iter().chain(OLD_RELEASES).try_for_each(|name| jars(workspace, name))?;
    from_maven(workspace, "kafka", "kafka/pom.xml", &[])?;
    let folder = |name: &str| workspace.target.join("tools/peers").join(name);
    install_databases(workspace)?;
    install(&folder("mariadb"), "MariaDB", "mariadb-server", || mariadb(&folder("mariadb")))?;
    install(&folder("azurite"), "Azurite", AZURITE, || {
        run(Command::new(require("npm", "install Node.js 18 or later")?)
            .args([
                "install",
                "--silent",
                "--no-audit",
                "--no-fund",
                "--ignore-scripts",
                "--prefix",
            ])
            .arg(folder("azurite"))
            .arg(AZURITE))
    })
}

pub(crate) fn install_databases(workspace: &Workspace) -> Result<()> {
    let folder = workspace.target.join("tools/peers/postgres");
    install(&folder, "PostgreSQL", "postgresql", || {
        tools::from_conda_forge(&["postgresql"], &folder)
    })?;
    mysql(workspace, "mysql", "8.4.2")
}

/// Flink with Flink CDC, and the last MySQL that it can follow.
pub(crate) fn install_flink_cdc(workspace: &Workspace) -> Result<()> {
    ["flink", "hadoop"].into_iter().try_for_each(|name| jars(workspace, name))?;
    from_maven(workspace, "flink-cdc", "flink-cdc/pom.xml", &[])?;
    mysql(workspace, "mysql-8.3", "8.3.0")
}

fn mysql(workspace: &Workspace, name: &str, release: &str) -> Result<()> {
    let folder = workspace.target.join("tools/peers").join(name);
    let [server, client] = ["server", "client"].map(|part| format!("mysql-{part}={release}"));
    install(&folder, &format!("MySQL {release}"), release, || {
        tools::from_conda_forge(&[&server, &client], &folder)
    })
}

pub(crate) fn test(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    tools::java_reference(workspace)?;
    install_servers(workspace)?;
    run(python(workspace)?
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider", FOLDER])
        .args(arguments)
        .env("PAIMON_TEST_MINIO", tools::minio(workspace)?))
}

/// `names` are `flink`, `spark` or both, with a comma between.
pub(crate) fn engines(workspace: &Workspace, names: &str, filter: &[&str]) -> Result<()> {
    for name in names.split(',') {
        ensure!(matches!(name, "flink" | "spark"), "the engines are flink and spark, not `{name}`");
        jars(workspace, name)?;
    }
    jars(workspace, "hadoop")?;
    run(python(workspace)?
        .arg(workspace.root.join(FOLDER).join("engines.py"))
        .arg(workspace.outputs(Profile::Dev).join("paimon"))
        .arg(names)
        .args(filter))
}

pub(crate) fn flink_class_path(workspace: &Workspace) -> Result<std::ffi::OsString> {
    let names = ["flink", "hadoop"];
    names.into_iter().try_for_each(|name| jars(workspace, name))?;
    let folder = workspace.target.join("tools/peers");
    Ok(std::env::join_paths(names.map(|name| folder.join(name).join("*")))?)
}

fn python(workspace: &Workspace) -> Result<Command> {
    let outputs = workspace.outputs(Profile::Dev);
    let modules = [outputs.join("site-packages"), workspace.root.join("paimon-cli/tests")];
    let mut command = workspace.command(tools::python_tools(workspace)?.join("python"));
    command
        .env("PYTHONPATH", std::env::join_paths(modules)?)
        // A client that fell through to a metadata server would ask a closed port here.
        .envs(["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, "127.0.0.1:1")))
        .env("PAIMON_TEST_COMMAND", outputs.join("paimon"))
        .env("PAIMON_TEST_TOOLS", workspace.target.join("tools"));
    Ok(command)
}

/// `name` is a profile of the POM, or a release of Java Paimon.
fn jars(workspace: &Workspace, name: &str) -> Result<()> {
    let profile = if OLD_RELEASES.contains(&name) { "release" } else { name };
    from_maven(workspace, name, "pom.xml", &[format!("-P{profile}"), format!("-Drelease={name}")])
}

fn from_maven(workspace: &Workspace, name: &str, pom: &str, arguments: &[String]) -> Result<()> {
    let (pom, folder) =
        (workspace.root.join(FOLDER).join(pom), workspace.target.join("tools/peers").join(name));
    install(&folder, &format!("the jars of {name}"), &fs::read_to_string(&pom)?, || {
        run(Command::new(require("mvn", "install Maven 3.6.3 or later")?)
            .args(["--quiet", "--batch-mode", "dependency:copy-dependencies", "--file"])
            .arg(&pom)
            .args(arguments)
            .arg(format!("-DoutputDirectory={}", folder.display()))
            .env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"))
    })
}

/// conda-forge has no MariaDB server, so Debian's packages are unpacked here, and not installed.
fn mariadb(folder: &Path) -> Result<()> {
    let (lists, packages) = (folder.join("apt/lists"), folder.join("apt/archives"));
    [&lists, &packages]
        .into_iter()
        .try_for_each(|path| fs::create_dir_all(path.join("partial")))?;
    let apt = |arguments: &[&str]| {
        run(Command::new(require("apt-get", "MariaDB comes from Debian or Ubuntu")?)
            .args(["-qq", "-o", "Debug::NoLocking=true", "-o", "APT::Sandbox::User=root"])
            .arg(format!("-oDir::State::Lists={}", lists.display()))
            .arg(format!("-oDir::Cache={}", folder.join("apt").display()))
            .args(arguments))
    };
    apt(&["update"])?;
    apt(&[
        "install",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
        "mariadb-server-core",
        "mariadb-server",
    ])?;
    for entry in fs::read_dir(&packages)? {
        let package = entry?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(folder))?;
        }
    }
    fs::remove_dir_all(folder.join("apt")).context("cannot remove the packages")
}
