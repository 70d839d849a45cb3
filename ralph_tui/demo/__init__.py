DEMO_MODEL = "scripted-demo"
