# shellcheck shell=bash
# Installs and activates what ./dev needs. Expects $root to be the project's folder.

mkdir -p "$root/.dev"
state=$(cd "$root/.dev" && pwd -P)

# Runs an install step unless it has already succeeded for this version of its input file.
install_once() {
  local input=$1 stamp=$state/$2.installed
  shift 2
  cmp -s "$input" "$stamp" && return
  (
    flock 9 # Another verb may be installing the same.
    cmp -s "$input" "$stamp" && exit
    echo "Installing $(basename "$input") into .dev/ ..." >&2
    "$@" >&2
    cp "$input" "$stamp"
  ) 9>"$stamp.lock"
}

create_conda_environment() {
  local file=$1 prefix=$2 tool
  tool=$(command -v micromamba || command -v mamba || command -v conda || true)
  if [[ -z $tool ]]; then
    tool=$state/bootstrap/conda/bin/micromamba
    python3 -m venv "$state/bootstrap" &&
      "$state/bootstrap/bin/pip" install -q py-rattler &&
      "$state/bootstrap/bin/python" "$root/tools/get_micromamba.py" "$state/bootstrap/conda" || {
      echo 'parka needs micromamba. Install it with: "${SHELL}" <(curl -L micro.mamba.pm/install.sh)'
      exit 1
    }
  fi
  rm -rf "$prefix"
  "$tool" env create --yes --quiet --prefix "$prefix" --file "$file"
}

need_toolchain() {
  install_once "$root/environment.yml" env create_conda_environment "$root/environment.yml" "$state/env"
  export PATH=$state/env/bin:$PATH
  export CMAKE_PREFIX_PATH=$state/env
  export CCACHE_DIR=${CCACHE_DIR:-$state/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  export CCACHE_DEPEND=1
}

pip_install() {
  [[ -x $state/venv/bin/pip ]] || "$state/env/bin/python" -m venv "$state/venv"
  "$state/venv/bin/pip" install -q --disable-pip-version-check -r "$1"
}

need_python() {
  need_toolchain
  install_once "$root/requirements-dev.txt" venv pip_install "$root/requirements-dev.txt"
  export PATH=$state/venv/bin:$PATH
}

need_linters() {
  need_python
  local file=$root/tools/lint.yml
  install_once "$file" linters create_conda_environment "$file" "$state/linters"
  export PATH=$state/linters/bin:$PATH
}

need_python311() {
  local file=$root/python/headers.yml
  install_once "$file" python311 create_conda_environment "$file" "$state/python311"
}

# Puts a program on PATH, from conda-forge if the machine lacks it.
need_program() {
  command -v "$1" >/dev/null && return
  install_once "$2" "$1" create_conda_environment "$2" "$state/$1"
  export PATH=$PATH:$state/$1/bin
}

npm_install() {
  npm install --prefix "$2" --no-package-lock --no-audit --no-fund --ignore-scripts \
    --loglevel=error "$(<"$1")"
}

# Unoptimised, it builds much sooner.
go_install() {
  need_program go "$root/tests/storage/emulators/go.yml"
  GOBIN=$2 GOPATH=$2/path GOCACHE=$2/cache CGO_ENABLED=0 \
    go install -modcacherw -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "$(<"$1")"
  rm -rf "$2/path" "$2/cache"
}

# Azure's emulator. That of GCS takes minutes to build, so only the long form of the tests has it.
need_emulators() {
  local folder=$root/tests/storage/emulators
  need_program npm "$folder/npm.yml"
  install_once "$folder/azurite.txt" azurite npm_install "$folder/azurite.txt" "$state/azurite"
  export PATH=$state/azurite/node_modules/.bin:$state/fake-gcs:$PATH
  [[ -n ${PARKA_LONG:-} ]] || return 0
  install_once "$folder/fake_gcs.txt" fake-gcs go_install "$folder/fake_gcs.txt" "$state/fake-gcs"
}

# Java 17 is the one that Spark 3.3, 3.5 and 4.0 all run on. Maven fetches Hudi's bundles.
need_java() {
  if command -v mvn >/dev/null && [[ $(java -version 2>&1) =~ version\ \"17[.\"] ]]; then
    unset JAVA_HOME # Spark would prefer it to the java just checked.
    return
  fi
  local file=$root/tests/interop/java.yml
  install_once "$file" java create_conda_environment "$file" "$state/java"
  export JAVA_HOME=$state/java/lib/jvm PATH=$PATH:$state/java/bin
}

fetch_bundles() {
  local artifact
  for artifact in $(<"$1"); do
    mvn --quiet --batch-mode -Dmaven.repo.local="$state/maven" dependency:get \
      -Dartifact="$artifact" -Dtransitive=false
  done
}

need_spark() {
  local folder=$root/tests/interop
  need_python
  need_java
  install_once "$folder/requirements.txt" pyspark pip_install "$folder/requirements.txt"
  install_once "$folder/bundles.txt" bundles fetch_bundles "$folder/bundles.txt"
}

pip_install_apart() {
  rm -rf "$2"
  "$state/venv/bin/pip" install -q --disable-pip-version-check --no-compile --target "$2" -r "$1"
}

# The releases of Hudi that need another Spark than the venv's.
need_more_releases() {
  local folder=$root/tests/interop spark
  for spark in spark3.3 spark4.0; do
    install_once "$folder/$spark.txt" $spark pip_install_apart "$folder/$spark.txt" "$state/$spark"
  done
  install_once "$folder/more_bundles.txt" more_bundles fetch_bundles "$folder/more_bundles.txt"
}

need_peers() {
  need_python
  install_once "$root/bench/race/requirements.txt" peers pip_install "$root/bench/race/requirements.txt"
}

fetch_classpath() {
  mvn --quiet --batch-mode -Dmaven.repo.local="$state/maven" --file "$1" \
    dependency:build-classpath -Dmdep.outputFile="$state/$2.classpath"
}

# A Kafka broker, Debezium with its databases, an embedding model's runtime, and the first Hudi
# with VECTOR.
need_ingestion_peers() {
  local folder=$root/tests/interop
  install_once "$folder/ingest_requirements.txt" ingest pip_install "$folder/ingest_requirements.txt"
  install_once "$folder/ingest_bundles.txt" ingest_bundles fetch_bundles "$folder/ingest_bundles.txt"
  install_once "$folder/kafka.xml" kafka fetch_classpath "$folder/kafka.xml" kafka
  install_once "$folder/debezium.xml" debezium fetch_classpath "$folder/debezium.xml" debezium
  install_once "$folder/databases.yml" databases \
    create_conda_environment "$folder/databases.yml" "$state/databases"
}

need_clusters() {
  local file=$root/tests/interop/clusters.txt
  need_spark
  install_once "$file" clusters pip_install "$file"
}

shade_streamer() {
  mvn --quiet --batch-mode -Dmaven.repo.local="$state/maven" -Dstate="$state" --file "$1" \
    jar:jar shade:shade
}

# Hive metastores, moto's Glue, Trino, Hudi Streamer, Hadoop's S3 client, ClickHouse and Daft.
need_lake() {
  local folder=$root/tests/interop name
  for name in metastore3 metastore4 glue trino s3a; do
    install_once "$folder/$name.xml" $name fetch_classpath "$folder/$name.xml" $name
  done
  install_once "$folder/streamer.xml" streamer shade_streamer "$folder/streamer.xml"
  install_once "$folder/java25.yml" java25 create_conda_environment "$folder/java25.yml" "$state/java25"
  install_once "$folder/lake_requirements.txt" lake pip_install "$folder/lake_requirements.txt"
  install_once "$folder/readers.txt" readers pip_install_apart "$folder/readers.txt" "$state/readers"
}
