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
    /// About so many more bytes were needed than could be had; zero if that is not known.
    #[error("{}", shortage(*.0))]
    Memory(usize),
    /// The operating system would not start the threads.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

fn shortage(bytes: usize) -> String {
    match bytes {
        0 => "dtrs ran out of memory".into(),
        _ => format!(
            "this needs about {} MB more memory, which is not available",
            bytes.div_ceil(1_000_000)
        ),
    }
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
