//! What can go wrong.

/// A failure of the core.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Error {
    /// The data or a parameter is not acceptable; the text names the cause.
    #[error("{0}")]
    Invalid(String),
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
    /// Memory ran out. The number is roughly how many more bytes were needed, or zero if that is not known.
    #[error("{}", memory_message(*.0))]
    Memory(usize),
    /// The operating system would not start the threads.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

fn memory_message(bytes: usize) -> String {
    if bytes == 0 {
        return "dtrs ran out of memory".into();
    }
    let megabytes = bytes.div_ceil(1_000_000);
    format!("this needs about {megabytes} MB more memory, which is not available")
}

/// The result of a call into the core.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
