//! The old names of Hadoop's settings. A child's environment has each setting under both.

/// `(old, new)`.
const ALIASES: &[(&str, &str)] = &[
    ("dfs.block.size", "dfs.blocksize"),
    ("fs.default.name", "fs.defaultFS"),
    ("io.sort.factor", "mapreduce.task.io.sort.factor"),
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    (
        "key.value.separator.in.input.line",
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    ),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    (
        "map.output.key.field.separator",
        "mapreduce.map.output.key.field.separator",
    ),
    ("mapred.cache.archives", "mapreduce.job.cache.archives"),
    ("mapred.cache.files", "mapreduce.job.cache.files"),
    (
        "mapred.compress.map.output",
        "mapreduce.map.output.compress",
    ),
    (
        "mapred.input.dir",
        "mapreduce.input.fileinputformat.inputdir",
    ),
    (
        "mapred.input.dir.recursive",
        "mapreduce.input.fileinputformat.input.dir.recursive",
    ),
    (
        "mapred.input.pathFilter.class",
        "mapreduce.input.pathFilter.class",
    ),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.job.priority", "mapreduce.job.priority"),
    ("mapred.job.queue.name", "mapreduce.job.queuename"),
    (
        "mapred.line.input.format.linespermap",
        "mapreduce.input.lineinputformat.linespermap",
    ),
    (
        "mapred.linerecordreader.maxlength",
        "mapreduce.input.linerecordreader.line.maxlength",
    ),
    ("mapred.local.dir", "mapreduce.cluster.local.dir"),
    ("mapred.map.child.env", "mapreduce.map.env"),
    ("mapred.map.max.attempts", "mapreduce.map.maxattempts"),
    (
        "mapred.map.output.compression.codec",
        "mapreduce.map.output.compress.codec",
    ),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    (
        "mapred.max.split.size",
        "mapreduce.input.fileinputformat.split.maxsize",
    ),
    (
        "mapred.min.split.size",
        "mapreduce.input.fileinputformat.split.minsize",
    ),
    (
        "mapred.output.compress",
        "mapreduce.output.fileoutputformat.compress",
    ),
    (
        "mapred.output.compression.codec",
        "mapreduce.output.fileoutputformat.compress.codec",
    ),
    (
        "mapred.output.dir",
        "mapreduce.output.fileoutputformat.outputdir",
    ),
    (
        "mapred.output.key.comparator.class",
        "mapreduce.job.output.key.comparator.class",
    ),
    (
        "mapred.output.value.groupfn.class",
        "mapreduce.job.output.group.comparator.class",
    ),
    ("mapred.reduce.child.env", "mapreduce.reduce.env"),
    ("mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    (
        "mapred.text.key.comparator.options",
        "mapreduce.partition.keycomparator.options",
    ),
    (
        "mapred.text.key.partitioner.options",
        "mapreduce.partition.keypartitioner.options",
    ),
    (
        "mapred.textoutputformat.separator",
        "mapreduce.output.textoutputformat.separator",
    ),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
    ("mapred.working.dir", "mapreduce.job.working.dir"),
    ("user.name", "mapreduce.job.user.name"),
];

/// The name that a setting has today.
pub(crate) fn new_name(key: &str) -> &str {
    let alias = ALIASES.iter().find(|(old, _)| *old == key);
    alias.map_or(key, |(_, new)| new)
}

/// The environment variables that hold a setting.
pub(crate) fn variable_names(key: &str) -> impl Iterator<Item = String> {
    let old = ALIASES.iter().find(|(_, new)| *new == key);
    let names = [key].into_iter().chain(old.map(|(old, _)| *old));
    names.map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}
