from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0007_limits_and_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="repository",
            name="being_removed",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
