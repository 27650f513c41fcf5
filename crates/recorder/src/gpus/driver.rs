//! What is asked of each vendor's driver.

/// A GPU, or one of the parts into which MIG has cut it.
#[derive(Clone, Debug, Default)]
pub struct Device {
    /// The number of the whole GPU among those that we may use, in the order in which the vendor's tools list them.
    pub index: usize,
    pub uuid: String,
    /// For a part, its name under drivers before 470: `MIG-`, the whole GPU's UUID, and two numbers.
    pub older_id: Option<String>,
    pub name: String,
}

impl Device {
    pub fn is_part(&self) -> bool {
        self.older_id.is_some()
    }
}

/// A process that has memory on a device.
pub struct User {
    pub pid: u32,
    pub bytes: Option<u64>,
}

/// Of a whole device, whoever uses it. What the driver does not tell is `None`.
#[derive(Default)]
pub struct Reading {
    pub busy_percent: Option<u64>,
    pub used_bytes: Option<u64>,
    /// Without what the driver keeps for itself.
    pub capacity: Option<u64>,
    pub milliwatts: Option<u64>,
}

/// A device is given by its position in [`Driver::devices`].
pub trait Driver {
    fn devices(&self) -> &[Device];
    fn users(&self, device: usize) -> Vec<User>;
    fn read(&self, device: usize) -> Reading;
}
