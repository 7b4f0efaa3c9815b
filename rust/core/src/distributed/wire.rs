//! Messages between the processes of one fit. They are never stored, so they have no version.

use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The length of an encoding, found without making it.
pub fn encoded_size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default())
        .expect("counting cannot fail")
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(encoded_size(value)))
        .expect("a vector takes any number of bytes")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        Error::Invalid("cannot read a message: do all workers have this version of dtrs?".into())
    })
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Raw<T: Pod>(#[serde(with = "crate::data::raw_bytes")] Vec<T>);

/// Plain numbers that copies share.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct SharedVec<T: Pod>(Arc<Raw<T>>);

impl<T: Pod> From<Vec<T>> for SharedVec<T> {
    fn from(items: Vec<T>) -> Self {
        Self(Raw(items).into())
    }
}

impl<T: Pod> FromIterator<T> for SharedVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Pod> Default for SharedVec<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Pod> Deref for SharedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0.0
    }
}
