from django.db import models


class Landing(models.Model):
    """A place in a base branch's merge lane. The lowest id merges next."""

    repository = models.ForeignKey("Repository", models.CASCADE, related_name="landings")
    item = models.OneToOneField("Item", models.CASCADE, related_name="landing")
    base = models.TextField()


class Trial(models.Model):
    """What `setup` and `check` made of one tree, in a fresh checkout."""

    repository = models.ForeignKey("Repository", models.CASCADE, related_name="trials")
    subject = models.CharField(max_length=64)  # a hash of the tree and the commands
    failure = models.TextField(blank=True)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "subject"], name="one_trial_a_subject")]
