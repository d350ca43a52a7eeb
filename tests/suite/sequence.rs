//! Hadoop's SequenceFiles.
