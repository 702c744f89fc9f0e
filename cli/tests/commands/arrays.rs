//! `.npy` files and expected values for the tests.

use crate::support::Sandbox;
use npyz::{AutoSerialize, Deserialize, NpyFile, WriterBuilder};

impl Sandbox {
    pub fn save<T: AutoSerialize + Copy>(&self, name: &str, shape: &[u64], values: &[T]) {
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd().unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
        self.write(name, bytes);
    }

    pub fn load<T: Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = NpyFile::new(std::fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}

/// Small whole numbers of both signs, whose sums are exact in any order.
pub fn whole_numbers(count: usize, salt: usize) -> Vec<f32> {
    (0..count).map(|index| ((index * index * 5 + index * 3 + salt) % 19) as f32 - 9.0).collect()
}

/// Inputs for `payloads/linear_relu.mlir`, and its result on them.
pub fn linear_relu() -> ([Vec<f32>; 3], Vec<f32>) {
    let [x, w, bias] = [(64 * 128, 1), (128 * 256, 2), (256, 3)].map(|(count, salt)| whole_numbers(count, salt));
    let element =
        |at: usize| (0..128).map(|k| x[at / 256 * 128 + k] * w[k * 256 + at % 256]).sum::<f32>() + bias[at % 256];
    let result = (0..64 * 256).map(|at| element(at).max(0.0)).collect();
    ([x, w, bias], result)
}
