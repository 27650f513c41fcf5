//! Which way a GPU's copy goes, by the names that NVIDIA's and AMD's tools give it.

const TO_DEVICE_WORDS: [&str; 3] = ["HtoD", "HostToDevice", "HOST_TO_DEVICE"];
const TO_HOST_WORDS: [&str; 3] = ["DtoH", "DeviceToHost", "DEVICE_TO_HOST"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyDirection {
    HostToDevice,
    DeviceToHost,
}

impl CopyDirection {
    /// `None` for a copy that stays on devices, or whose name does not say.
    pub fn of_name(name: &str) -> Option<Self> {
        let has_any = |words: [&str; 3]| words.iter().any(|word| name.contains(word));
        if has_any(TO_DEVICE_WORDS) {
            Some(Self::HostToDevice)
        } else {
            has_any(TO_HOST_WORDS).then_some(Self::DeviceToHost)
        }
    }
}
