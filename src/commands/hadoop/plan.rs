//! Translates a Streaming job's formats, separators and classes into a [`Script`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Error, Result};

use super::options::Options;
use super::settings::Settings;
use super::steps::{Step, library_class, unsupported_class};
use super::{shown, warn};
use crate::script::{
    Combiner, Cut, Delimiter, Environment, Feed, KeyFields, KeyOrder, LineEnds, LineFormat,
    Partitioner, Placement, Program, RecordEnd, Reduce, Reporter, Script, Separator, View,
};

const DELIMITER: &str = "textinputformat.record.delimiter";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputFormat {
    Text,
    KeyValue,
    NLine,
    Sequence,
}

impl InputFormat {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let Some(name) = options.get("inputformat") else {
            return Ok(Self::Text);
        };
        match library_class(name).or(name.to_str()) {
            Some("TextInputFormat") => Ok(Self::Text),
            Some("KeyValueTextInputFormat") => Ok(Self::KeyValue),
            Some("NLineInputFormat") => Ok(Self::NLine),
            Some("SequenceFileAsTextInputFormat") => Ok(Self::Sequence),
            _ => {
                let hint = "it has TextInputFormat, KeyValueTextInputFormat, NLineInputFormat \
                    and SequenceFileAsTextInputFormat";
                Err(unsupported_class("-inputformat", name, hint))
            }
        }
    }
}

/// A job's options and settings, with what was decided from them before anything was unpacked.
pub(crate) struct Plan<'a> {
    pub options: &'a Options,
    pub settings: &'a Settings,
    pub format: InputFormat,
    pub reducers: usize,
    pub discards_output: bool,
}

impl Plan<'_> {
    /// `folder` is where the children will run, if not here.
    pub(crate) fn script(&self, folder: Option<&Path>) -> Result<Script> {
        let step = |role| {
            let class = self.settings.name(&format!("mapred.{role}.class"));
            Step::parse(
                role,
                self.options.get(role).or(class),
                folder.unwrap_or(Path::new(".")),
            )
        };
        for stream in ["map.input", "map.output", "reduce.input", "reduce.output"] {
            // A binary protocol is refused even where no command would speak it.
            self.is_key_only(stream)?;
        }
        let mapper = command(step("mapper")?);
        let (feed, cut) = self.mapping(mapper.is_some())?;
        let has_offset_keys =
            mapper.is_none() && matches!(self.format, InputFormat::Text | InputFormat::NLine);
        // What `cat` writes is cut anew, which a record with line ends in it would show.
        let has_plain_lines = matches!(feed.records, RecordEnd::HadoopLines);
        // What `keyonlytext` reads has no value, not even an empty one.
        let has_values = mapper.is_none() || !self.is_key_only("map.output")?;
        let reducer = match self.reducers {
            0 => None,
            _ => Some(step("reducer")?),
        };
        let combiner = match reducer {
            None | Some(Step::Aggregate) => None,
            Some(_) => command(step("combiner")?),
        };
        let combiner = combiner
            .map(|program| self.combiner(program, &cut, has_values))
            .transpose()?;
        let identity = if has_values {
            self.stored_format()
        } else {
            LineFormat::key_only()
        };
        let (reduce, store) = match reducer {
            None => (Reduce::MapOnly, Placement::Rejoined(cut.clone(), identity)),
            Some(Step::Identity) => (Reduce::Identity(identity), Placement::Lines),
            Some(Step::Aggregate) => (Reduce::Aggregate(self.stored_format()), Placement::Lines),
            Some(Step::Command(program)) => self.reducer(program, has_values)?,
        };
        let reads_keys = matches!(reduce, Reduce::Command { .. } | Reduce::Aggregate(_));
        if has_offset_keys && (reads_keys || combiner.is_some()) {
            let error = Error::usage(
                "type mismatch in key from map: with no mapper command, the keys are file offsets",
            );
            return Err(error.with_hint("to pass the lines on, add -mapper cat"));
        }
        Ok(Script {
            selection: None,
            feed,
            mapper: mapper.filter(|program| !(is_plain_cat(program) && has_plain_lines)),
            cut,
            combiner,
            shuffle: self.shuffle(has_offset_keys)?,
            reduce,
            store: if self.discards_output {
                Placement::Nowhere
            } else {
                store
            },
            dependencies: 0,
            environment: self.environment(folder)?,
        })
    }

    /// What the mapper reads, and how its lines are cut. The identity mapper is no process: its
    /// input is written so that the cut gives back the format's key and value.
    fn mapping(&self, has_command: bool) -> Result<(Feed, Cut)> {
        let settings = self.settings;
        let delimiter = settings
            .get(DELIMITER)
            .filter(|_| self.format == InputFormat::Text);
        let records = match delimiter.and_then(|text| Separator::new(text.as_bytes())) {
            Some(_) if !has_command => {
                return Err(Error::usage(format!("{DELIMITER} needs a mapper command")));
            }
            Some(end) => RecordEnd::Delimited(Delimiter(end)),
            None if self.format == InputFormat::Sequence => RecordEnd::Pairs,
            None => RecordEnd::HadoopLines,
        };
        let key_value =
            settings.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")?;
        let first_byte = Separator::new(&key_value.bytes()[..1]).unwrap_or(key_value);
        let is_key_value = matches!(self.format, InputFormat::KeyValue | InputFormat::Sequence);
        let pair = Cut::dropping(first_byte, 1);
        let (view, cut) = if has_command {
            let ignores_key = settings.flag(
                "stream.map.input.ignoreKey",
                self.format == InputFormat::Text,
            );
            let format = self.input_format("map", true)?;
            let view = match (is_key_value, ignores_key && format.has_value) {
                (true, true) => View::Value(pair),
                (true, false) => View::Pair(pair, format),
                (false, true) => View::Text,
                (false, false) => View::Offset(format),
            };
            (view, self.output_cut("map")?)
        } else if is_key_value {
            (View::Text, pair)
        } else {
            (
                View::Offset(LineFormat::with("\t")),
                Cut::dropping(Separator::tab(), 1),
            )
        };
        let limit = settings.count("mapreduce.input.linerecordreader.line.maxlength", 0)?;
        let skipped_size = limit.filter(|&limit| limit < i32::MAX as usize);
        Ok((
            Feed {
                records,
                view,
                skipped_size,
            },
            cut,
        ))
    }

    /// A combiner speaks the reducer's protocol.
    fn combiner(&self, program: Program, map_cut: &Cut, has_values: bool) -> Result<Combiner> {
        let (format, cut) = (
            self.input_format("reduce", has_values)?,
            self.output_cut("reduce")?,
        );
        // Hadoop does not sort a combiner's output again, so a key of several fields keeps its
        // place although it is cut shorter. We do sort, so we keep such a key whole wherever the
        // reducer cannot tell the difference.
        let reads_the_same =
            map_cut.separator == cut.separator && cut.separator.bytes() == format.separator;
        let longer_cut = (reads_the_same && map_cut.fields > cut.fields).then(|| map_cut.clone());
        Ok(Combiner {
            program,
            format,
            cut,
            longer_cut,
            keeps_partitions: true,
        })
    }

    fn reducer(&self, program: Program, has_values: bool) -> Result<(Reduce, Placement)> {
        let store = match self.is_key_only("reduce.output")? {
            true => Placement::Lines,
            false => Placement::Rejoined(self.output_cut("reduce")?, self.stored_format()),
        };
        let format = self.input_format("reduce", has_values)?;
        Ok((
            Reduce::Command {
                program,
                format,
                mutes_empty_partitions: true,
            },
            store,
        ))
    }

    fn is_key_only(&self, stream: &str) -> Result<bool> {
        let key = format!("stream.{stream}");
        let (place, name) = match self.options.get("io") {
            Some(name) => ("-io", name),
            None => (&*key, self.settings.name(&key).unwrap_or_default()),
        };
        if name.eq_ignore_ascii_case("typedbytes") || name.eq_ignore_ascii_case("rawbytes") {
            let error = Error::usage(format!("{} is not supported", shown(name))).at(place);
            return Err(error.with_hint("commands can read and write text or keyonlytext"));
        }
        Ok(name.eq_ignore_ascii_case("keyonlytext"))
    }

    fn input_format(&self, side: &str, has_values: bool) -> Result<LineFormat> {
        if self.is_key_only(&format!("{side}.input"))? {
            return Ok(LineFormat::key_only());
        }
        let mut separator = self
            .settings
            .joiner(&format!("stream.{side}.input.field.separator"));
        if !has_values {
            separator.extend_from_slice(b"(null)");
        }
        Ok(LineFormat::with(separator))
    }

    fn output_cut(&self, side: &str) -> Result<Cut> {
        if self.is_key_only(&format!("{side}.output"))? {
            return Ok(Cut::nowhere());
        }
        let separator = self
            .settings
            .separator(&format!("stream.{side}.output.field.separator"))?;
        let fields = self
            .settings
            .count(&format!("stream.num.{side}.output.key.fields"), 0)?;
        Ok(Cut::dropping(separator, fields.unwrap_or(1).max(1)))
    }

    fn stored_format(&self) -> LineFormat {
        LineFormat::with(
            self.settings
                .joiner("mapreduce.output.textoutputformat.separator"),
        )
    }

    fn shuffle(&self, has_offset_keys: bool) -> Result<KeyOrder> {
        const SORT: &str = "mapreduce.job.output.key.comparator.class";
        const GROUP: &str = "mapreduce.job.output.group.comparator.class";
        const OPTIONS: &str = "mapreduce.partition.keycomparator.options";
        let settings = self.settings;
        let is_key_field_based = |key| {
            settings
                .name(key)
                .map(|class| match library_class(class) {
                    Some("KeyFieldBasedComparator") => Ok(true),
                    Some("Text$Comparator") => Ok(false),
                    _ => Err(unsupported_class(
                        key,
                        class,
                        "it has KeyFieldBasedComparator",
                    )),
                })
                .transpose()
        };
        let sorts_by_fields = is_key_field_based(SORT)?.unwrap_or(false);
        if is_key_field_based(GROUP)?.is_some_and(|groups| groups != sorts_by_fields) {
            return Err(Error::usage(format!("it must be the same class as {SORT}")).at(GROUP));
        }
        let comparator = if has_offset_keys {
            Some(KeyFields::parse("-n", Separator::tab())?.0)
        } else if sorts_by_fields {
            Some(self.key_fields(OPTIONS, settings.get(OPTIONS))?)
                .filter(|fields| !fields.is_empty())
        } else {
            if settings.name(OPTIONS).is_some() {
                warn(format!(
                    "{OPTIONS} has no effect without {SORT}, as in Hadoop"
                ));
            }
            None
        };
        let hash = self.hash(has_offset_keys)?;
        Ok(KeyOrder {
            comparator,
            hash,
            partitions: self.reducers.max(1),
        })
    }

    fn hash(&self, has_offset_keys: bool) -> Result<Partitioner> {
        const OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
        let class = self
            .options
            .get("partitioner")
            .or(self.settings.name("mapred.partitioner.class"));
        match class.map(|class| (class, library_class(class))) {
            None | Some((_, Some("HashPartitioner"))) if has_offset_keys => Ok(Partitioner::Offset),
            None | Some((_, Some("HashPartitioner"))) => Ok(Partitioner::Key),
            Some((_, Some("KeyFieldBasedPartitioner"))) => {
                let first = self.settings.count("num.key.fields.for.partition", 0)?;
                let first = first.map(|count| {
                    if count > 0 {
                        format!("-k1,{count}")
                    } else {
                        String::new()
                    }
                });
                let options = first.as_deref().or(self.settings.get(OPTIONS));
                self.key_fields(OPTIONS, options).map(Partitioner::Fields)
            }
            Some((class, _)) => Err(unsupported_class(
                "-partitioner",
                class,
                "it has HashPartitioner and KeyFieldBasedPartitioner",
            )),
        }
    }

    fn key_fields(&self, key: &str, options: Option<&str>) -> Result<KeyFields> {
        let separator = self
            .settings
            .separator("mapreduce.map.output.key.field.separator")?;
        let parsed = KeyFields::parse(options.unwrap_or_default(), separator);
        let (fields, ignored) = parsed.map_err(|error| error.at(key))?;
        for word in ignored {
            warn(format!(
                "{key}: '{}' has no effect, as in Hadoop",
                shown(word)
            ));
        }
        Ok(fields)
    }

    fn environment(&self, folder: Option<&Path>) -> Result<Environment> {
        let settings = self.settings;
        let limit = settings.integer("stream.jobconf.truncate.limit", -1..=i32::MAX.into())?;
        let limit = limit
            .and_then(|limit| limit.try_into().ok())
            .unwrap_or(usize::MAX);
        let truncated = |value: &str| value.chars().take(limit).collect::<String>().into();
        let given = self.command_variables();
        let variables = |key| {
            let list = settings
                .name(key)
                .or(settings.name("mapred.child.env"))
                .unwrap_or_default();
            let listed = list
                .as_bytes()
                .split(|&byte| byte == b',')
                .filter_map(variable);
            listed.chain(given.clone()).collect()
        };
        Ok(Environment {
            folder: folder.map(Into::into),
            settings: settings
                .iter()
                .map(|(key, value)| (key.into(), truncated(value)))
                .collect(),
            map_variables: variables("mapreduce.map.env"),
            reduce_variables: variables("mapreduce.reduce.env"),
            line_ends: LineEnds::Any,
            reporter: Reporter {
                prefix: settings
                    .get("stream.stderr.reporter.prefix")
                    .unwrap_or("reporter:")
                    .into(),
                takes_status: !self.options.has("verbose"),
            },
            forgives_exit_status: !settings.flag("stream.non.zero.exit.is.failure", true),
            grep_hint: "grep exits 1 when no line matches; allow that with -D stream.non.zero.exit.is.failure=false",
        })
    }

    /// Hadoop keeps every `-cmdenv` in one string and cuts it at spaces.
    fn command_variables(&self) -> Vec<(OsString, OsString)> {
        let temporary = std::env::temp_dir().into();
        let mut variables = vec![
            ("HADOOP_ROOT_LOGGER".into(), "".into()),
            ("TMPDIR".into(), temporary),
        ];
        for text in self.options.all(&["cmdenv"]) {
            let words = text.as_bytes().split(|&byte| byte == b' ');
            if words.clone().any(|word| variable(word).is_none()) {
                let text = shown(text);
                warn(format!(
                    "-cmdenv '{text}': as in Hadoop, only NAME=VALUE up to a space is set"
                ));
            }
            variables.extend(words.filter_map(variable));
        }
        variables
    }
}

fn variable(text: &[u8]) -> Option<(OsString, OsString)> {
    let (name, value) = text.split_at(memchr::memchr(b'=', text).filter(|&at| at > 0)?);
    Some((
        OsStr::from_bytes(name).into(),
        OsStr::from_bytes(&value[1..]).into(),
    ))
}

fn command(step: Step) -> Option<Program> {
    match step {
        Step::Command(program) => Some(program),
        Step::Identity | Step::Aggregate => None,
    }
}

/// `-mapper cat` is Streaming's usual identity, and needs no process.
fn is_plain_cat(program: &Program) -> bool {
    let is_the_systems = ["/bin/cat", "/usr/bin/cat"]
        .map(Path::new)
        .contains(&&*program.path);
    is_the_systems && program.arguments.is_empty()
}
