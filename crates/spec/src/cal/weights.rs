//! Matrices from a `.safetensors` file, read one at a time: by default half of GPT-2 is never needed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use cellwitness_learn::nn::Tensor;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

/// GPT-2's has 14 kB.
const MAX_HEADER: u64 = 1 << 20;

pub struct WeightFile {
    file: File,
    metadata: Metadata,
    data_start: u64,
}

impl WeightFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(MAX_HEADER);
        let metadata: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
        let data_start = 8 + length;
        if file.metadata()?.len().checked_sub(data_start) != Some(metadata.data_len() as u64) {
            return Err(io::Error::other("its size is not what its header says"));
        }
        Ok(Self { file, metadata, data_start })
    }

    /// `shape` has the rows and the columns, where they are known.
    pub fn matrix(&self, name: &str, shape: [Option<usize>; 2]) -> io::Result<Tensor> {
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("transformer.{name}")));
        let info = info.ok_or_else(|| io::Error::other(format!("it has no tensor {name}")))?;
        let [rows, columns] = match info.shape[..] {
            [columns] => [1, columns],
            [rows, columns] => [rows, columns],
            _ => [0, 0],
        };
        let fits =
            [rows, columns].iter().zip(shape).all(|(&size, wanted)| size > 0 && wanted.is_none_or(|only| only == size));
        if info.dtype != Dtype::F32 || !fits {
            return Err(io::Error::other(format!("{name} is not a matrix of 32-bit floats of the right size")));
        }
        let (mut file, mut values, mut buffer) =
            (&self.file, Vec::with_capacity(rows * columns), vec![[0; 4]; 1 << 14]);
        file.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        while values.len() < rows * columns {
            buffer.truncate(rows * columns - values.len());
            file.read_exact(buffer.as_flattened_mut())?;
            values.extend(buffer.iter().copied().map(f32::from_le_bytes));
        }
        Ok(Tensor::new(values, rows, columns))
    }
}
