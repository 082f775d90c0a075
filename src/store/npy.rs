//! The header of a NumPy file. Its length is fixed, so that it can be filled in last, once the
//! number of rows is known.

use serde::{Deserialize, Serialize};

pub const HEADER_BYTES: usize = 128;

const _: () = assert!(cfg!(target_endian = "little"), "columns are written as they lie in memory");

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int32,
    Float64,
}

impl Dtype {
    pub fn bytes(self) -> usize {
        self.describe().1
    }

    /// NumPy's letters for the byte order and the kind, and the size in bytes.
    fn describe(self) -> (&'static str, usize) {
        match self {
            Self::Uint8 => ("|u", 1),
            Self::Uint16 => ("<u", 2),
            Self::Uint32 => ("<u", 4),
            Self::Uint64 => ("<u", 8),
            Self::Int32 => ("<i", 4),
            Self::Float64 => ("<f", 8),
        }
    }
}

/// An array of `rows` values, or of `rows` by `width` if that is more than one.
pub fn header(dtype: Dtype, rows: u64, width: usize) -> Vec<u8> {
    let (kind, bytes) = dtype.describe();
    let shape = if width == 1 { format!("({rows},)") } else { format!("({rows}, {width})") };
    let fields =
        format!("{{'descr': '{kind}{bytes}', 'fortran_order': False, 'shape': {shape}, }}");
    let mut header = b"\x93NUMPY\x01\x00".to_vec();
    // After the magic and the version comes the length of the rest of the header.
    let rest = HEADER_BYTES - header.len() - size_of::<u16>();
    header.extend((rest as u16).to_le_bytes());
    header.extend(fields.bytes());
    header.resize(HEADER_BYTES - 1, b' ');
    header.push(b'\n');
    header
}
