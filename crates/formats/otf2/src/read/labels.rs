//! Makes a label for each region that is entered. Score-P defines hundreds that never are.

use foldhash::HashMap;
use perfloom_model::{Activity, Builder, Id, Label, LabelId, Role, StrId};

use super::archive::Archive;
use super::regions::{RegionIndex, RegionLabel};

/// What makes two regions the same. EZTrace defines each one anew for every rank.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    name: StrId,
    category: StrId,
    role: Role,
    activity: Activity,
    caller: StrId,
    file: StrId,
    line: u32,
}

pub struct Labels<'a> {
    archive: &'a Archive<'a>,
    of_region: Vec<Option<LabelId>>,
    of_identity: HashMap<Identity, LabelId>,
}

impl<'a> Labels<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, of_region: vec![None; archive.regions.labels.len()], of_identity: HashMap::default() }
    }

    #[inline]
    pub fn of(&mut self, region: RegionIndex, builder: &mut Builder) -> LabelId {
        match self.of_region[region.0 as usize] {
            Some(label) => label,
            None => self.add(region, builder),
        }
    }

    /// EZTrace gives `read` and `write` the role of any function, so only their events show what they do.
    pub fn mark_as_io(&mut self, region: RegionIndex, builder: &mut Builder) {
        let label = self.of(region, builder).index();
        if builder.labels.role[label] == Role::WORK {
            builder.labels.role[label] = Role::RUNTIME_CALL;
            builder.labels.activity[label] = Activity::IO;
        }
    }

    #[cold]
    fn add(&mut self, region: RegionIndex, builder: &mut Builder) -> LabelId {
        let RegionLabel { name, category, meaning, caller, file, line, .. } =
            self.archive.regions.label(region);
        let [name, category, variant, caller, file] =
            [name.as_ref(), category, meaning.variant, caller, file].map(|text| builder.intern(text));
        let (role, activity, mechanism, line) = (meaning.role, meaning.activity, meaning.mechanism, *line);
        let row = Label {
            name,
            variant,
            category,
            role,
            activity,
            mechanism,
            caller,
            file,
            line,
            ..Label::default()
        };
        // Our exports have a region for each label, and two labels may read alike.
        let label = if self.archive.is_our_export {
            builder.labels.push(row)
        } else {
            let identity = Identity { name, category, role, activity, caller, file, line };
            *self.of_identity.entry(identity).or_insert_with(|| builder.labels.push(row))
        };
        self.of_region[region.0 as usize] = Some(label);
        label
    }
}
