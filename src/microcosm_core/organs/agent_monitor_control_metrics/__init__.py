"""How safe is a monitored protocol at this audit budget?"""
