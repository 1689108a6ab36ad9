"""A student's answers and trials: stored in the browser, submitted to a room, or saved in a work file."""

from perceptlib.widgets.assets import read_assets

#: Lessons and experiments prepend this to their own script, because anywidget loads a single module.
SCRIPT = read_assets("dom.js", "storage.js", "work/student.js", "work/room.js", "work/bar.js")
STYLE = read_assets("work/work.css")

#: The longest training phase of the shapes experiment, which takes 50 minutes.
MAX_SCENES = 1000
